"""Recall against k, a panel for each set."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from rag.evaluation.metrics import DEPTH
from rag.evaluation.report import Report
from rag.evaluation.systems import PRODUCT

# Okabe and Ito's colours, and a marker each, so that the lines differ for every reader and in print.
_COLOURS = ("#0072b2", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00")
_MARKERS = "os^Dvx"


def draw_recall(reports: Mapping[str, Report], path: Path) -> None:
    figure = Figure(figsize=(max(4 * len(reports), 6), 4), layout="constrained")
    panels = figure.subplots(1, len(reports), sharey=True, squeeze=False)[0]
    cutoffs = range(1, DEPTH + 1)
    for panel, (name, report) in zip(panels, reports.items(), strict=True):
        for (system, recall), colour, marker in zip(
            report.recall_by_k.items(), _COLOURS, _MARKERS, strict=False
        ):
            weight = 2.4 if system == PRODUCT else 1.2
            panel.plot(
                cutoffs, recall, label=system, color=colour, marker=marker, ms=4, lw=weight, zorder=weight + 2
            )
        panel.set(title=f"{name} (n = {report.answerable:,})", xlabel="k", xticks=cutoffs, ylim=(0, 1.02))
        panel.grid(axis="y", alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("recall@k")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=120)
