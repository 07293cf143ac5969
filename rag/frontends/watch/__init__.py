"""Runs a program as if nothing stood between it and the shell, and keeps what it prints."""
