"""What the ranker knows of a thread without reading it."""

import json
import re
from typing import NamedTuple, Self

from rag.ingest.digest import Digest
from rag.ingest.terms import message_words
from rag.paste.records import Error

_MAX_WORDS = 48
_CALL = re.compile(r"(\w{2,60})\(")
_PLUMBING = re.compile(r"_*(?:call|wrap|forward|init|main|module|run|apply|self|input|format|print|decorate)")


class Profile(NamedTuple):
    messages: list[str]  # each error's words
    operations: list[str]
    answer_words: int
    answer_has_code: bool
    score: int
    views: int

    @classmethod
    def of(cls, digest: Digest) -> Self:
        return cls(
            [" ".join(leading_words(error)) for error in digest.errors],
            sorted(operations(digest.errors[0])) if digest.errors else [],
            len(digest.answer_prose.split()),
            "`" in digest.answer,
            digest.solution.post.score,
            digest.thread.views,
        )

    def to_bytes(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*json.loads(data))


def leading_words(error: Error) -> list[str]:
    return message_words(error.signature)[:_MAX_WORDS]


def operations(error: Error) -> set[str]:
    """The calls that failed, from the user's last line inwards."""
    last_own = max((at for at, frame in enumerate(error.frames) if frame.is_users), default=0)
    names = set()
    for frame in error.frames[last_own:]:
        names |= {*_CALL.findall(frame.code), *(() if frame.is_users else (frame.function,))}
    return {name.lower() for name in names if name.isidentifier() and not _PLUMBING.match(name)}
