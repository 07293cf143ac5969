"""An error becomes ranked hits with a confidence."""
