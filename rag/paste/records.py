"""What the parser finds in a paste."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Frame:
    file: str
    line: int | None
    function: str
    code: str
    is_users: bool


@dataclass(frozen=True, slots=True)
class Error:
    type: str  # "RuntimeError"; empty where the output names none, as in a kernel assertion
    message: str
    signature: str  # the message with numbers, shapes and paths replaced by placeholders
    frames: tuple[Frame, ...] = ()  # outermost first
    rank: int | None = None

    @property
    def line(self) -> str:
        return f"{self.type}: {self.message}" if self.type and self.message else self.type or self.message

    @property
    def user_frames(self) -> tuple[Frame, ...]:
        return tuple(frame for frame in self.frames if frame.is_users)


@dataclass(frozen=True, slots=True)
class Paste:
    text: str  # without colour codes and log prefixes; of a long log, only what surrounds its errors
    errors: tuple[Error, ...] = ()  # the root cause first
    prose: str = ""
    code: str = ""
    # Whichever of "torch", "cuda", "python" and "gpu_arch" (as "sm_120") the text tells.
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def error(self) -> Error | None:
        """The root cause; None for a question in plain words."""
        return self.errors[0] if self.errors else None
