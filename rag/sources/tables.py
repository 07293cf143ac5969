"""CSV tables with a question and an answer in each row."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TextIO

from rag.sources import fields, limits
from rag.sources.links import digest
from rag.sources.markup import to_markdown
from rag.sources.problem import Problem, Unreadable
from rag.sources.thread_format import build_thread, read_record
from rag.thread import Thread

TITLE_LINES = 20

_SITE_WITHOUT_LINKS = "table"
_TITLE_LENGTH = 150
_SPELLINGS = {
    "url": "url link threadurl topicurl questionurl questionlink permalink",
    "title": "title subject topic questiontitle topictitle threadtitle",
    "question": "question questions q body questionbody questiontext questionhtml questionmarkdown "
    "problem error errormessage",
    "answer": "answer answers a answerbody answertext answerhtml answermarkdown acceptedanswer solution fix "
    "reply response resolution",
    "accepted": "accepted isaccepted answeraccepted solved",
    "tags": "tags tag",
    "author": "author asker questionauthor",
    "created": "created createdat creationdate date",
    "views": "views viewcount",
    "license": "license licence contentlicense",
    "score": "score votes likes answerscore",
    "answer_url": "answerurl answerlink",
    "answer_author": "answerauthor answerer answeredby",
    "answer_created": "answercreated answerdate",
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_HTML_START = re.compile(r"\s*<(?:p|pre|div|blockquote|[ou]l|h[1-6]|aside|table)[ >]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    delimiter: str
    cells: tuple[str, ...]

    @property
    def columns(self) -> list[str | None]:
        return [_COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in self.cells]


def find_header(head: str) -> Header | None:
    for line, text in enumerate(head.split("\n")[:TITLE_LINES], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([text[:4096].replace("\0", "")], delimiter=delimiter), [])
            header = Header(line, delimiter, tuple(cells))
            if "answer" in header.columns and not {"question", "title"}.isdisjoint(header.columns):
                return header
    return None


def read_table(text: TextIO, where: str, header: Header) -> Iterator[Thread | Problem]:
    """Rows that follow each other with the same question are the answers of one thread."""
    current: Thread | None = None
    for item in _row_threads(text, where, header):
        if isinstance(item, Problem):
            yield item
        elif current and current.id == item.id:
            current = replace(current, answers=tuple(dict.fromkeys(current.answers + item.answers)))
        else:
            yield from filter(None, [current])
            current = item
    yield from filter(None, [current])


class _Lines:
    """Feeds the CSV reader, which would gather a row of any size."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.number = self.row_size = 0
        self.last = ""

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(limits.RECORD_CHARACTERS + 1)):
            raise StopIteration
        self.number += 1
        self.row_size += len(line)
        self.last = line
        if self.row_size > limits.RECORD_CHARACTERS:
            while line and not line.endswith("\n"):
                line = self._text.readline(limits.POST_CHARACTERS)
            raise limits.record_too_large()
        return line


def _row_threads(text: TextIO, where: str, header: Header) -> Iterator[Thread | Problem]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
    lines, columns = _Lines(text), header.columns
    for _ in islice(lines, header.line):
        pass
    padded = any(cell.startswith(" ") for cell in header.cells)
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=padded, strict=True)
    while True:
        place, lines.row_size = f"{where}, line {lines.number + 1}", 0
        try:
            if (cells := next(rows, None)) is None:
                return
            if not "".join(cells).strip() or tuple(cells) == header.cells:
                continue
            if len(cells) < len(columns) and not lines.last.endswith("\n"):
                raise Unreadable("cut off", "the file ends inside its last row")
            if "".join(cells[len(columns) :]).strip():
                detail = (
                    f"{len(cells)} cells under {len(columns)} headings; quote text that has the separator"
                )
                raise Unreadable("invalid row", detail)
            padding = [""] * (len(columns) - len(cells))
            pairs = zip(columns, cells + padding, strict=False)
            yield _thread({column: cell for column, cell in reversed(list(pairs)) if column})
        except csv.Error as error:
            if "end of data" in str(error):
                yield Problem(place, "cut off", "a quote that opens in this row is never closed")
            else:
                yield Problem(place, "invalid row", f"{error}; write a quote inside a cell twice")
        except Unreadable as error:
            yield error.at(place)


def _thread(row: dict[str, str]) -> Thread:
    answer: dict[str, Any] = {
        **{key: row.get(f"answer_{key}") for key in ("url", "author", "created")},
        **{key: row.get(key) for key in ("license", "score")},
        # A table with no such column lists the answers that worked.
        "accepted": row.get("accepted", True),
        _markup(row["answer"]): row["answer"],
    }
    question = row.get("question", "")
    if not (title := fields.line(row, "title") or _first_line(question)):
        raise fields.missing("question")
    record = row | {
        "title": title,
        f"question_{_markup(question)}": question,
        "answers": [answer] if row["answer"].strip() else [],
    }
    if fields.line(row, "url"):
        return read_record(record)
    return build_thread(record, f"{_SITE_WITHOUT_LINKS}/{digest(title + question.strip())}", url="")


def _markup(cell: str) -> str:
    return "html" if _HTML_START.match(cell) else "markdown"


def _first_line(question: str) -> str:
    text = to_markdown(question) if _markup(question) == "html" else question
    lines = (line.strip() for line in text.splitlines() if not line.startswith("```"))
    first = next(filter(None, lines), "")
    return first if len(first) <= _TITLE_LENGTH else first[: _TITLE_LENGTH - 1] + "…"
