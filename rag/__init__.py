"""Paste a PyTorch or CUDA error; get the fix that worked for others."""

from rag.errors import TracefixError
from rag.retriever import Retriever, retrieve
from rag.search.hit import Hit

__all__ = ["Hit", "Retriever", "TracefixError", "retrieve"]
