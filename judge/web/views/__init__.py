"""View functions, one module per blueprint."""
