"""A report as text for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from rag.evaluation.bm25 import BM25
from rag.evaluation.calibration import Calibration
from rag.evaluation.metrics import DEPTH
from rag.evaluation.misses import Miss
from rag.evaluation.query_set import JUDGED, LINKED, OWN_ANSWER
from rag.evaluation.report import Report
from rag.evaluation.systems import PRODUCT
from rag.evaluation.uncertainty import Estimate

_WIDTH = 100
_MISSES_SHOWN = 3
_TITLE_CHARACTERS = 70

_TASKS = {
    OWN_ANSWER: "Each question must find its accepted answer among the answers to these questions alone. "
    "No question or title is searchable, so this tests the matching of answers only.",
    LINKED: "A thread is held out and its links are stripped. It must find the solved threads that people "
    "linked to in it. A thread that helps but was not linked counts as wrong.",
    JUDGED: "Graded queries. A right result has grade 2 or more, or 1 if no grade is higher. The figures are "
    "over the answerable queries, and an ungraded thread counts as wrong.",
}
_LEGEND = """\
recall@k     the share of a query's right results that are in the top k
success@k    the share of queries with a right result in the top k
MRR@10       the mean of 1 / the rank of the first right result
nDCG@10      the grades of the top 10, discounted by rank; 1 is the best possible order
judged@5     the share of the top 5 that has a grade; where it is low, the other figures are too low
[a, b]       a 95% bootstrap interval; a lead whose interval holds 0 may be chance
faiss-alone  the vector search alone, without keywords or ranking
bm25         keyword search with the query as it is"""


def layout(reports: Mapping[str, Report]) -> str:
    return "\n\n".join([*(part for name in reports for part in _parts(name, reports[name])), _LEGEND])


def layout_answers(figures: pd.DataFrame) -> str:
    cells = figures.map(lambda figure: "-" if pd.isna(figure) else f"{round(figure, 3):g}")
    return f"== answers ==\n{cells.to_string()}"


def layout_misses(misses: Sequence[Miss]) -> str:
    lines = []
    for miss in misses:
        place = f"at rank {miss.rank}" if miss.rank else f"not in the top {DEPTH}"
        lines += [f"{miss.query_id} ({miss.kind}): {place}, confidence {miss.confidence:.2f}"]
        lines += [f"  asked   {miss.gist}"]
        for label, threads in (("wanted", miss.wanted), ("got", miss.got)):
            for thread in threads:
                grade = "-" if thread.grade is None else thread.grade
                lines += [f"  {label:<6}  [{grade}] {thread.thread_id}  {thread.title[:_TITLE_CHARACTERS]}"]
    return "\n".join(lines)


def interval(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.mean:{sign}.3f} [{estimate.low:{sign}.2f}, {estimate.high:{sign}.2f}]"


def _parts(name: str, report: Report) -> Iterator[str]:
    size = f"{report.queries:,} {'query' if report.queries == 1 else 'queries'}"
    size += f", {report.answerable:,} answerable" if name == JUDGED else ""
    yield f"== {name}: {size} ==\n{textwrap.fill(_TASKS[name], _WIDTH)}"
    figures = pd.DataFrame({system: _cells(row) for system, row in report.systems.items()})
    figures[f"lead over {BM25}"] = pd.Series(_cells(report.lead_over[BM25], "+"))
    # With one right result a query success is recall, and only a judged set has grades to be missing.
    repeats = {OWN_ANSWER: ("success", "judged"), LINKED: ("judged",), JUDGED: ()}[name]
    yield figures.loc[
        [metric for metric in report.systems[PRODUCT] if not metric.startswith(repeats)]
    ].to_string()
    if len(report.kinds) > 1:
        yield _by_kind(report, "success@3" if name == JUDGED else f"recall@{DEPTH}")
    if report.calibration:
        yield from layout_calibration(report.calibration, report)
    if shown := report.misses[:_MISSES_SHOWN]:
        yield f"The worst {len(shown)} of {len(report.misses):,} misses:\n{layout_misses(shown)}"


def _cells(estimates: Mapping[str, Estimate], sign: str = "") -> dict[str, str]:
    return {metric: interval(estimate, sign) for metric, estimate in estimates.items()}


def _by_kind(report: Report, metric: str) -> str:
    rows = {
        kind: {"queries": part.answerable}
        | {name: interval(row[metric]) for name, row in part.systems.items()}
        for kind, part in report.kinds.items()
    }
    return f"{metric} by kind of query:\n{_table(rows)}"


def layout_calibration(calibration: Calibration, report: Report) -> Iterator[str]:
    levels = {
        level: {
            "queries": use.queries,
            "of all": _percent(use.share_of_all),
            "of answerable": _percent(use.share_of_answerable),
            "fix in top 3": _percent(use.fix_in_top_3),
        }
        for level, use in calibration.levels.items()
    }
    yield (
        f"The level of the first hit:\n{_table(levels)}\n"
        f"`found` for {_percent(calibration.found_when_answerable)} of the {report.answerable:,} answerable "
        f"queries, and for {_percent(calibration.found_when_unanswerable)} of the {report.unanswerable:,} "
        "with nothing above grade 0."
    )
    bins = {
        f"{held.low:.1f} to {held.high:.1f}": {
            "queries": held.queries,
            "mean confidence": _percent(held.confidence),
            "is a fix": _percent(held.first_is_fix),
        }
        for held in calibration.bins
    }
    yield (
        f"The confidence of the first hit:\n{_table(bins)}\n"
        f"Expected calibration error {calibration.expected_calibration_error:.3f}, "
        f"Brier score {calibration.brier_score:.3f}; 0 is best for both."
    )


def _table(rows: Mapping[str, Mapping[str, object]]) -> str:
    return pd.DataFrame(list(rows.values()), index=list(rows)).to_string()


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
