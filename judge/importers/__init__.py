"""Convert other graders' assignments into challenges, with one module for each source format."""
