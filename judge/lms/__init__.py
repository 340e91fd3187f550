"""LMS formats. Each system has one module, which implements `interface` and is in `registry`."""
