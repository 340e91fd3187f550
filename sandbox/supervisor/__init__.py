"""The trusted processes of a sandbox: fork server, batching and timeouts."""
