"""Keep plain text from being read as Markdown, with as few backslashes as will do.

The error parser and the keyword index read the result, so `load_state_dict` and `f(*args, **kwargs)` stay.
"""

import re

# Whether these marks need escaping depends on the rest of their paragraph. Until that is known, control
# characters stand in for the poster's own, to tell them from those of the converter.
_STAR, _UNDERSCORE, _OPEN, _CLOSE = "\x01", "\x02", "\x05", "\x06"

_INLINE = re.compile(r"\\(?=[!-/:-@\[-`{-~\n]|\Z)|`|<(?=[A-Za-z/!?]|\Z)|&(?=#?\w{1,32};)|~(?=~)")
_BLOCK_START = re.compile(
    r"\n(?:\d{1,9}(?=[.)](?: |$))|(?=>|#{1,6}(?: |$)|[-+\x01](?: |$)|[-=\x01\x02|: ]{2,}+$|=$))", re.MULTILINE
)
_LINK_DEFINITION = re.compile(r"\x05[^\x05\x06]{1,999}\x06: ?\S*+(?: [\"'(].*)? *$", re.MULTILINE)
_CLOSING_STARS = re.compile(r"(?<=[^\W_])\x01+|(?<=[^\s\x01])\x01++(?![^\W_])")
_OPENING_UNDERSCORES = re.compile(r"(?<![\w\x02])\x02++(?=\S)")
_CLOSING_UNDERSCORES = re.compile(r"(?<=[^\s\x02])\x02++(?!\w)")


def literal(text: str) -> str:
    """Prepare a run of text, which must then go through `paragraph`."""
    text = _INLINE.sub(lambda found: f"\\{found[0]}", text)
    return text.replace("*", _STAR).replace("_", _UNDERSCORE).replace("[", _OPEN).replace("]", _CLOSE)


def within(marks: str, prepared: str) -> str:
    """Escape what would end the emphasis or the link text that `prepared` is put into."""
    if marks == "[":
        return prepared.replace(_OPEN, r"\[").replace(_CLOSE, r"\]")
    return prepared.replace(_STAR, r"\*")


def paragraph(prepared: str) -> str:
    text = prepared
    if _STAR in text and text.count(_STAR) + text.count("*") > 1:
        text = _CLOSING_STARS.sub(_escape_run, text)
    if text.count(_UNDERSCORE) > 1 and _OPENING_UNDERSCORES.search(text):
        end = max((found.start() for found in _CLOSING_UNDERSCORES.finditer(text)), default=0)
        text = _OPENING_UNDERSCORES.sub(_escape_run, text[:end]) + text[end:]
    text = _BLOCK_START.sub(lambda found: f"{found[0]}\\", f"\n{text}")[1:]
    if _LINK_DEFINITION.match(text):
        text = f"\\{text}"
    text = text.replace(f"{_CLOSE}(", r"]\(")
    return text.replace(_STAR, "*").replace(_UNDERSCORE, "_").replace(_OPEN, "[").replace(_CLOSE, "]")


def _escape_run(run: re.Match[str]) -> str:
    return "".join(f"\\{mark}" for mark in run[0])
