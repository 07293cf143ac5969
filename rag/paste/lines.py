"""A paste as plain lines: without colours, progress bars, Markdown and what loggers put in front."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from rag.text import printable

_MAX_LINE = 2_000
_TYPOGRAPHY = str.maketrans(
    {
        "‘": "'",
        "’": "'",
        "“": '"',
        "”": '"',
        "\xa0": " ",
        "–": "-",
        "→": "->",
        "│": " ",
        "┃": " ",
        "\u200b": "",
    }
)
_FENCE = re.compile(r"\s{0,8}(?:> ?){0,8}(`{3,}|~{3,})[\w+#-]{0,20}\s*$")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,-]\d{1,9})?"
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d/\d\d(?:/\d{2,4})?)"
_PREFIX = re.compile(
    rf"""
      >(?!>)[ ]?                                                # a Markdown quote
    | \s{{0,4}}\[(?:rank|default)[ ]?(?P<rank>\d{{1,6}})\]:?[ ]?  # torchrun
    | (?P<task>\d{{1,4}}):[ ](?=\s*(?:[A-Z\[]|\w+[.( ]))          # srun --label
    | \[\d+,(?P<process>\d{{1,6}})\]<std(?:err|out)>:             # mpirun --tag-output
    | \([\w.]{{1,40}}[ ]pid=\d{{1,9}}[^)]{{0,40}}\)[ ]            # Ray
    | \[?[IWEF](?:\d{{3,4}}[ ]{_CLOCK})?[ ](?:\d{{1,20}}[ ])?\S{{1,200}}:\d{{1,6}}\][ ]?  # glog
    | \[?(?:{_DATE}[T _])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?\]?(?:[ ][-|][ ]|:?[ ]|$)
    | \[?(?:INFO|DEBUG)\]?(?:[ ][-|][ ]|:?[ ])
    | E[ ]{{3}}                                                 # pytest
    """,
    re.VERBOSE,
)
_NCCL_RANK = re.compile(r"\[(?:PG [^\]]{0,80})?Rank (\d{1,6})\]")
_TIME = re.compile(_CLOCK)
_PROGRESS_BAR = re.compile(r"%\|[^|]{0,200}\|[^\[\]]{0,40}\[[^\]]{0,400}\]")
_PERCENT = re.compile(r" {0,3}\d{1,3}$")
# Where a line that lost its breaks, or that a progress bar ran into, starts anew.
_GLUED = re.compile(r'(?<=\S) {0,8}(?=File "[^"]{1,300}", line \d|Traceback \(most recent call last\):)')


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    rank: int | None
    time: str | None
    fenced: bool


def read_lines(text: str) -> list[Line]:
    lines, fence = [], ""
    for raw in _physical_lines(printable(text)):
        marker = _FENCE.match(raw)
        if marker and (not fence or marker[1].startswith(fence)):
            fence = "" if fence else marker[1]
            lines.append(Line("", None, None, fenced=False))
            continue
        plain, rank, time = _without_prefixes(raw)
        pieces = _GLUED.split(plain) if 'File "' in plain or "Traceback (" in plain else [plain]
        lines += [Line(piece.rstrip(), rank, time, bool(fence)) for piece in pieces]
    return lines


def _physical_lines(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        if not line.isascii():
            line = unicodedata.normalize("NFC", line).translate(_TYPOGRAPHY)
        if "%|" in line:
            *before, line = _PROGRESS_BAR.split(line)
            # Another process's bar may follow an error on its line.
            yield from (_PERCENT.sub("", piece[-_MAX_LINE:]) for piece in before if "Error: " in piece)
        if len(line) > 2 * _MAX_LINE:
            yield line[:_MAX_LINE]
            yield line[-_MAX_LINE:]
        else:
            yield line


def _without_prefixes(line: str) -> tuple[str, int | None, str | None]:
    rank, position = None, 0
    while prefix := _PREFIX.match(line, position):
        if number := prefix["rank"] or prefix["task"] or prefix["process"]:
            rank = int(number)
        position = prefix.end()
    if rank is None and (tag := _NCCL_RANK.match(line, position)):
        rank = int(tag[1])
    time = _TIME.search(line, 0, position) if position else None
    return line[position:], rank, time[0] if time else None
