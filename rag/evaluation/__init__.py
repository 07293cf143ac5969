"""Held-out sets and metrics, for any index."""
