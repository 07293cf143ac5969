"""Fits the weights of the ranker, and measures them under cross-validation."""
