"""The use cases of LTI: registration, launches, the roster and grade delivery."""
