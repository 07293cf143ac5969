"""Hits become a cited answer, quoted or written by an LLM."""
