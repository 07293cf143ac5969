"""The part of a long log that is worth parsing. It bounds the parser's work, whatever the input."""

import re
from collections import deque

from rag.errors import TracefixError

MAX_PASTE_CHARACTERS = 256 * 2**20

_READ_WHOLE = 200_000
_BEFORE, _AFTER, _TAIL = 6_000, 10_000, 40_000
_WINDOWS_AT_EACH_END = 5
_TROUBLE = re.compile(r"Error: |Exception: |Assertion |what\(\):|Traceback \(most|Watchdog caught|oom.kill")

# Stands where text was left out, so that the parser knows that its two sides lie far apart.
GAP = "\n[…]\n"


def excerpt(text: str) -> str:
    """The end of the text, and what surrounds its first and its last signs of trouble."""
    if len(text) > MAX_PASTE_CHARACTERS:
        raise TracefixError(
            f"The text has {len(text):,} characters and the limit is {MAX_PASTE_CHARACTERS:,}. "
            "Give the end of the log."
        )
    if len(text) <= _READ_WHOLE:
        return text
    tail = len(text) - _TAIL
    first: list[tuple[int, int]] = []
    last: deque[tuple[int, int]] = deque(maxlen=_WINDOWS_AT_EACH_END)
    position = 0
    while trouble := _TROUBLE.search(text, position, tail):
        position = trouble.start() + _AFTER
        window = (max(0, trouble.start() - _BEFORE), position)
        (first if len(first) < _WINDOWS_AT_EACH_END else last).append(window)
    pieces, covered = [], 0
    for start, end in [*first, *last, (tail, len(text))]:
        if start > covered:
            pieces.append(GAP)
        pieces.append(text[max(start, covered) : end])
        covered = end
    return "".join(pieces)
