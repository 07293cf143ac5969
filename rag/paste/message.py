"""The whole message of an error: its wrapped and following lines, without the stock hints."""

import re
from collections.abc import Sequence

from rag.paste.headlines import Headline, read_headline
from rag.paste.lines import Line

_MAX_LINES = 12
_MAX_CHARACTERS = 1_200
_STOCK_HINT = re.compile(
    r"CUDA kernel errors might be|For debugging consider|Compile with .?TORCH_USE_CUDA_DSA"
    r"|Search for .cudaError|Exception raised from|\(Triggered internally"
    r"|Set TORCH(?:DYNAMO_VERBOSE|_LOGS)|You can suppress this"
    r"|\(no backtrace available|Check the documentation of torch.load"
)
_NOT_A_MESSAGE = re.compile(
    r'\s*(?:File "|Traceback \(|frame #|>>>|(?:ninja|srun|slurmstepd): |at \S+ ?\('
    r"|[-=*_]{4}|warnings\.warn|\$ |\[…\])"
)
# Lines that PyTorch prints below the first, and that say more than it does.
_DETAIL = re.compile(
    r"\s*(?:nccl[A-Z]\w+:|Last error:|(?:Missing|Unexpected) key\(s\)|size mismatch for|While copying"
    r"|Explanation:|WeightsUnpickler error:|\(\d\) |Please file an issue with the following"
    r"|The current PyTorch install supports"
    r"|[\w:]{1,80}\(.{0,400}\) -> .{1,200}:$)"
)
_CODE = re.compile(r"\s*(?:[\w.\[\], ]{1,60} [-+*/]?= |[\w.]{1,80}\(|(?:import|from|def|class|return|for) )")
_DANGLING = re.compile(r"(?:[,(]|\b(?:the|an?|of|to|but|got|and|be|is|for|with|in|on|type|Specify|loading))$")
_METRIC = re.compile(r"\b(?:epoch|step|iter|loss|acc)\w{0,8}[ :=]{1,3}\d")
_MIN_WRAPPED_LINE = 40
_MIN_WRAP_WIDTH = 79


def read_message(headline: Headline, lines: Sequence[Line], at: int) -> tuple[str, int]:
    """The message that starts at this line, and the number of the first line after it."""
    message, end = headline.message, at + 1
    for number in range(at + 1, min(at + _MAX_LINES, len(lines))):
        text = lines[number].text
        if not text.strip():
            continue
        if lines[number].rank not in (None, lines[at].rank) or _NOT_A_MESSAGE.match(text):
            break
        if _STOCK_HINT.match(text.lstrip()):
            end = number + 1
            continue
        if not (
            _DETAIL.match(text) or _continues(message, lines[number - 1].text, text, adjacent=number == end)
        ):
            break
        message += text.strip() if _cut_mid_word(lines, number) else f" {text.strip()}"
        end = number + 1
    message = _STOCK_HINT.split(message[:_MAX_CHARACTERS], maxsplit=1)[0]
    return _without_markup(" ".join(message.split()), lines[at].text[: headline.start]), end


def _continues(message: str, previous: str, text: str, *, adjacent: bool) -> bool:
    if not message or message.endswith(":"):
        headline = read_headline(text)
        return not (headline and headline.type) and (adjacent or not _CODE.match(text))
    if not adjacent or _CODE.match(text) or read_headline(text):
        return False
    looks_wrapped = (
        len(previous) >= _MIN_WRAPPED_LINE and previous[-1].isalnum() and text.lstrip()[0].islower()
    )
    return bool(_DANGLING.search(message[-12:])) or (looks_wrapped and not _METRIC.search(text))


def _cut_mid_word(lines: Sequence[Line], at: int) -> bool:
    """A terminal wraps at one width, wherever that falls."""
    width = len(lines[at - 1].text)
    neighbours = (lines[at], lines[at - 2]) if at >= 2 else (lines[at],)
    return width in (80, 120) or (width >= _MIN_WRAP_WIDTH and any(len(n.text) == width for n in neighbours))


def _without_markup(message: str, before: str) -> str:
    """End a message that stands inside a sentence where its quotes or emphasis end."""
    for mark in ("**", "`", '"'):
        if before.count(mark) % 2 and before.rstrip().endswith(mark) and mark in message:
            return message.rpartition(mark)[0] if message.count(mark) > 2 else message.partition(mark)[0]
    return message.removesuffix("**")
