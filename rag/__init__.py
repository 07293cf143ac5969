"""Paste a PyTorch or CUDA error; get the fix that worked for others."""

from rag.answer.records import Answer
from rag.errors import TracefixError
from rag.retriever import Retriever, ask, retrieve
from rag.search.hit import Hit

__all__ = ["Answer", "Hit", "Retriever", "TracefixError", "ask", "retrieve"]
