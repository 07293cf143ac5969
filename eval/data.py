"""Where the benchmarks find the real threads, and where they keep their results."""

import json
import os
import platform
from pathlib import Path

from rag.encoders.onnx import usable_cpus

CHECKOUT = Path(__file__).resolve().parent.parent
RESULTS = CHECKOUT / "eval" / "results"
EXTRA_GRADES = CHECKOUT / "eval" / "grades.txt"


def data_folder() -> Path:
    if not os.environ.get("TRACEFIX_DATA"):
        raise SystemExit("Set TRACEFIX_DATA to the folder that holds corpus/ and judged/.")
    return Path(os.environ["TRACEFIX_DATA"])


def corpus_files() -> list[Path]:
    return [
        data_folder() / "corpus" / f"{name}.jsonl.gz" for name in ("pytorch-forum", "stackoverflow-pytorch")
    ]


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {usable_cpus()} CPUs, Python {platform.python_version()}"
    )


def save(result: object, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=1) + "\n", "utf-8")
