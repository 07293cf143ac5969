"""One search result."""

from dataclasses import dataclass
from typing import Literal

# accepted: marked as the solution. unmarked: a likely solution that nobody marked.
# guide: a built-in note. note: one of a team's own notes.
Kind = Literal["accepted", "unmarked", "guide", "note"]


@dataclass(frozen=True, slots=True)
class Hit:
    thread_id: str
    title: str
    url: str
    answer: str
    accepted: bool
    confidence: float
    author: str | None
    date: str | None
    licence: str | None
    why: str
    kind: Kind

    @property
    def site(self) -> str:
        return self.thread_id.rpartition("/")[0]
