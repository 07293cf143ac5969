"""A paste in the forms that the indexes take."""

from dataclasses import dataclass
from typing import Self

from rag.encoders.encoder import Encoder
from rag.ingest.documents import context
from rag.ingest.passages import error_passage
from rag.ingest.terms import message_terms, terms
from rag.paste.records import Paste
from rag.store.segment_files import Array

_MESSAGE_CHARACTERS = 320
_PROSE_CHARACTERS = 500
_CONTEXT_CHARACTERS = 6_000


@dataclass(frozen=True, slots=True)
class Query:
    """Its focus is the error, or the prose where there is none."""

    paste: Paste
    focus_terms: list[str]
    context_terms: list[str]
    vector: Array | None

    @classmethod
    def of(cls, paste: Paste, encoder: Encoder | None) -> Self:
        if error := paste.error:
            text = error_passage(error)
            focus = message_terms(f"{error.type} {error.signature[:_MESSAGE_CHARACTERS]}")
        else:
            text = (paste.prose or paste.text)[:_PROSE_CHARACTERS]
            focus = message_terms(text)
        around = terms(context(paste)[:_CONTEXT_CHARACTERS])
        vector = encoder.encode([text])[0] if encoder else None
        return cls(paste, list(dict.fromkeys(focus)), list(dict.fromkeys(around)), vector)
