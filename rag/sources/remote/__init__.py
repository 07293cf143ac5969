"""Clients that fetch threads from live sites."""
