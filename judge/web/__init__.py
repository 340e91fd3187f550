"""The web app: each view parses a request, calls a service and renders the result."""
