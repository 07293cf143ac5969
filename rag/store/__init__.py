"""Threads, FAISS indexes and keyword indexes on disk."""
