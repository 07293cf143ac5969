"""Which of a paste's errors caused the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rag.paste.headlines import Weight
from rag.paste.records import Error

# Code raises these to find something out, so the error raised while handling one tells more.
_PROBES = {"KeyError", "StopIteration", "AttributeError", "InvalidHeaderError", "UnsupportedOperation"}
_LAUNCHERS_VERDICT = re.compile(
    r"Root Cause \(first observed failure\):.{0,400}?rank\s*: (\d{1,6})", re.DOTALL
)
LINES_BETWEEN_INCIDENTS = 300


@dataclass(slots=True)
class Sighting:
    error: Error
    weight: Weight
    line_number: int
    time: str | None
    handled: bool = False


def root_cause_first(sightings: Sequence[Sighting], text: str) -> tuple[Error, ...]:
    """Distinct errors, the most telling first; of equals, the one that happened first."""
    verdict = _LAUNCHERS_VERDICT.search(text)
    first_rank = int(verdict[1]) if verdict else -1
    heaviest = max((sighting.weight for sighting in sightings), default=Weight.WARNING)
    by_clock = all(sighting.time for sighting in sightings if sighting.weight == heaviest)
    last_incident = _start_of_last_incident(sightings)

    def order(sighting: Sighting) -> tuple[object, ...]:
        error = sighting.error
        # A job goes on after an error that it logs, but not after one rank has died.
        survived = sighting.line_number < last_incident and error.rank is None
        return (
            survived and sighting.weight != Weight.KERNEL_ASSERTION,
            -sighting.weight,
            not error.message or (sighting.handled and error.type in _PROBES),
            error.rank != first_rank,
            (sighting.time or "") if by_clock else "",
            sighting.line_number,
        )

    distinct: dict[str, Error] = {}
    for sighting in sorted(sightings, key=order):
        error = sighting.error
        if verdict and sighting.weight == Weight.KILLED:
            error = replace(error, rank=first_rank)
        known = distinct.setdefault(error.signature, error)
        if error.frames and not known.frames:
            distinct[error.signature] = error
    return tuple(distinct.values())


def _start_of_last_incident(sightings: Sequence[Sighting]) -> int:
    start = previous = 0
    for sighting in sightings:
        if sighting.weight >= Weight.NATIVE:
            if sighting.line_number - previous > LINES_BETWEEN_INCIDENTS:
                start = sighting.line_number
            previous = sighting.line_number
    return start
