"""The rows of a queries or qrels file, however it was saved."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rag.errors import TracefixError
from rag.text import decode

_DELIMITERS = "\t,;|"
_LINES_ABOVE_A_HEADER = 20
_SPACE = re.compile(r"\s*")

# For each field, the names that it goes by, the likeliest first: in lower case and without punctuation.
Names = Mapping[str, tuple[str, ...]]


class Record(NamedTuple):
    where: str
    fields: dict[str, Any]


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise TracefixError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TracefixError(f"{path} is a workbook or an archive. Save it as CSV.")
    text = decode(data).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if text.startswith("```"):  # copied with its code fence
        return "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    return text


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def json_values(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of JSON Lines, or each item of an array, after where it stands."""
    decoder, at, line = json.JSONDecoder(strict=False), 0, 1
    while (start := _skip_space(text, at)) < len(text):
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise TracefixError(f"{path} is not valid JSON: {error}.") from error
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, start=1))
        else:
            yield f"{path}, line {line}", value
        line += text.count("\n", start, at)


def named_fields(record: Mapping[str, Any], names: Names) -> dict[str, Any]:
    given = {re.sub(r"[\W_]", "", key.lower()): value for key, value in record.items() if value is not None}
    found = {
        field: next((name for name in aliases if name in given), None) for field, aliases in names.items()
    }
    return {field: given[name] for field, name in found.items() if name}


def table_records(text: str, path: Path, names: Names, required: set[str]) -> list[Record] | None:
    """The rows under a header that names the required fields; None if there is no such header."""
    lines = text.split("\n", _LINES_ABOVE_A_HEADER)
    for above, line in enumerate(lines[:_LINES_ABOVE_A_HEADER]):
        for delimiter in _DELIMITERS:
            header = line.split(delimiter)
            if (
                required
                <= (columns := named_fields({name: at for at, name in enumerate(header)}, names)).keys()
            ):
                rows = _rows("\n".join(lines[above + 1 :]), delimiter, path, above + 1)
                return [_record(where, row, columns, len(header)) for where, row in rows if row != header]
    return None


def _rows(text: str, delimiter: str, path: Path, lines_above: int) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    where = f"{path}, line {lines_above + 1}"
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield where, row
            where = f"{path}, line {lines_above + reader.line_num + 1}"
    except csv.Error as error:
        raise TracefixError(
            f"{where}: {error}. Put a cell with quotes in quotes, and double its own."
        ) from error


def _record(where: str, row: list[str], columns: Mapping[str, int], width: int) -> Record:
    if any(cell.strip() for cell in row[width:]):
        raise TracefixError(f"{where} has more cells than the header. Put a cell with a delimiter in quotes.")
    return Record(where, {field: row[at] for field, at in columns.items() if at < len(row)})


def _skip_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at
