"""Threads become passages and enter the store."""
