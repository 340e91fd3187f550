"""The judge command."""
