"""Keep plain text from being read as Markdown, with as few backslashes as will do.

The error parser and the keyword index read the result, so `load_state_dict` and `f(*args, **kwargs)` stay.
"""

import re

# Whether a star or an underscore needs escaping depends on the rest of its paragraph. Until that is known,
# these stand in for the poster's own, to tell them from the converter's.
_STAR, _UNDERSCORE = "\x01", "\x02"

_INLINE = re.compile(
    r"\\(?=[!-/:-@\[-`{-~\n]|\Z)|`|<(?=[A-Za-z/!?]|\Z)|&(?=#?\w{1,32};)|(?<=\])\(|\A\((?!\s)(?=http)|~(?=~)"
)
_BLOCK_START = re.compile(
    r"^(?:\d{1,9}(?=[.)](?: |$))|(?=>|#{1,6}(?: |$)|[-+\x01](?: |$)|[-=\x01\x02|: ]{2,}$|=$"
    r"|\[[^\[\]\n]{1,999}\]: ?\S*(?: [\"'(].*)? *$))",
    re.MULTILINE,
)
_BRACKET = re.compile(r"\\.|`++[^`]*+`*|!\[image\](?=\()|([\[\]])")
_CLOSING_STARS = re.compile(r"(?<=[^\W_])\x01+|(?<=[^\s\x01])\x01++(?![^\W_])")
_OPENING_UNDERSCORES = re.compile(r"(?<![\w\x02])\x02++(?=\S)")
_CLOSING_UNDERSCORES = re.compile(r"(?<=[^\s\x02])\x02++(?!\w)")


def literal(text: str) -> str:
    """Prepare a run of text, which must then go through `paragraph`."""
    return _INLINE.sub(r"\\\g<0>", text).replace("*", _STAR).replace("_", _UNDERSCORE)


def within(marks: str, prepared: str) -> str:
    """Escape what would end the emphasis or the link text that `prepared` is put into."""
    if marks == "[":
        return _BRACKET.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], prepared)
    return prepared.replace(_STAR, r"\*")


def paragraph(prepared: str) -> str:
    text = _BLOCK_START.sub(r"\g<0>\\", prepared)
    if text.count(_STAR) + text.count("*") > 1 and _STAR in text:
        text = _CLOSING_STARS.sub(_escape_run, text)
    if _UNDERSCORE in text:
        end = max((found.start() for found in _CLOSING_UNDERSCORES.finditer(text)), default=0)
        text = _OPENING_UNDERSCORES.sub(_escape_run, text[:end]) + text[end:]
    return text.replace(_STAR, "*").replace(_UNDERSCORE, "_")


def _escape_run(run: re.Match[str]) -> str:
    escaped = "".join(f"\\{mark}" for mark in run[0])
    before = run.string[max(run.start() - 2, 0) : run.start()]
    return escaped[1:] if before.endswith("\\") and before != "\\\\" else escaped
