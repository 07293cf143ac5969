"""The three plain levels that users see in place of a probability."""

from typing import Literal

Level = Literal["likely", "same-error", "nothing"]

# A confidence is the chance that this very hit holds the fix. That is low even for the right error,
# as one message has many causes.
LIKELY = 0.5
SAME_ERROR = 0.06


def level_of(confidence: float) -> Level:
    if confidence >= LIKELY:
        return "likely"
    return "same-error" if confidence >= SAME_ERROR else "nothing"
