"""Files and folders become threads."""

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from rag.errors import TracefixError
from rag.sources.problem import Problem, Unreadable
from rag.sources.thread_format import read_record
from rag.thread import Thread


def read_threads(
    paths: Iterable[Path], *, site: str | None = None, tag: str | None = None
) -> Iterator[Thread | Problem]:
    paths = list(paths)
    for path in paths:
        if not path.exists():
            raise TracefixError(f"{path} does not exist.")
    return (item for path in paths for item in _read(path))


def _read(path: Path) -> Iterator[Thread | Problem]:
    with path.open("rb") as file:
        for number, line in enumerate(gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file, 1):
            try:
                yield read_record(json.loads(line))
            except ValueError as error:
                yield Problem(f"{path}, line {number}", "invalid JSON", str(error))
            except Unreadable as error:
                yield error.at(f"{path}, line {number}")
