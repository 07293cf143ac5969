"""Where the benchmarks find the real threads, and where they keep their results."""

import gzip
import json
import os
import platform
from pathlib import Path
from typing import Any

from rag.encoders.onnx import usable_cpus

CHECKOUT = Path(__file__).resolve().parent.parent
RESULTS = CHECKOUT / "eval" / "results"
EXTRA_GRADES = CHECKOUT / "eval" / "grades.txt"

Record = dict[str, Any]


def data_folder() -> Path:
    if not os.environ.get("TRACEFIX_DATA"):
        raise SystemExit("Set TRACEFIX_DATA to the folder that holds corpus/ and judged/.")
    return Path(os.environ["TRACEFIX_DATA"])


def corpus(threads: int | None = None) -> list[Record]:
    """The corpus in the thread format, or that many of its threads, evenly spread."""
    records: list[Record] = []
    for name in ("pytorch-forum", "stackoverflow-pytorch"):
        with gzip.open(data_folder() / "corpus" / f"{name}.jsonl.gz") as file:
            records += map(json.loads, file)
    count = min(threads or len(records), len(records))
    return [records[at * len(records) // count] for at in range(count)]


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {usable_cpus()} CPUs, Python {platform.python_version()}"
    )


def save(result: object, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=1) + "\n", "utf-8")


def print_table(rows: list[dict[str, str]]) -> None:
    """As Markdown, ready for the docs."""
    for line in (list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)):
        print(f"| {' | '.join(line)} |")
    print()
