"""The three plain levels that users see in place of a probability."""

from typing import Literal

Level = Literal["likely", "same-error", "nothing"]

LIKELY = 0.6
SAME_ERROR = 0.2


def level_of(confidence: float) -> Level:
    if confidence >= LIKELY:
        return "likely"
    return "same-error" if confidence >= SAME_ERROR else "nothing"
