"""The folder that `tracefix eval --out` writes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from rag.errors import TracefixError
from rag.evaluation.chart import draw_recall
from rag.evaluation.layout import layout_misses
from rag.evaluation.query_set import QuerySet
from rag.evaluation.report import Report, table
from rag.evaluation.set_files import SET_FILE, save_set
from rag.evaluation.systems import Run
from rag.evaluation.trec import format_run
from rag.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def prepare(folder: Path, set_names: Iterable[str]) -> None:
    """Fail before the work is done, and never write over a set that someone else made."""
    for own in (folder / name for name in set_names):
        if own.is_dir() and any(own.iterdir()) and not (own / SET_FILE).is_file():
            raise TracefixError(f"{own} holds files that tracefix eval did not write. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TracefixError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def write_set(folder: Path, query_set: QuerySet, runs: Mapping[str, Run], report: Report) -> None:
    own = folder / query_set.name
    save_set(query_set, own)
    (own / "runs").mkdir(exist_ok=True)
    for system, run in runs.items():
        (own / "runs" / f"{system}.txt").write_text(format_run(system, run), "utf-8")
    (own / "misses.txt").write_text(printable(layout_misses(report.misses)) + "\n", "utf-8")


def write_summary(folder: Path, reports: Mapping[str, Report], result: Mapping[str, object]) -> None:
    (folder / "report.json").write_text(json.dumps(result, indent=2) + "\n", "utf-8")
    # The byte-order mark is how Excel tells UTF-8.
    table(reports).map(_inert).to_csv(folder / "metrics.csv", index=False, encoding="utf-8-sig")
    draw_recall(reports, folder / "recall.png")


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
