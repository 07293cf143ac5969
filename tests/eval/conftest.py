import gzip
import json
from html import escape

import pytest

from rag.evaluation.query_set import JUDGED, Query, QuerySet
from rag.evaluation.set_files import save_set
from tests.made_up import SHAPES, THREADS, traceback


@pytest.fixture
def made_up_data(tmp_path, monkeypatch):
    """A folder laid out like TRACEFIX_DATA, holding the made-up forum."""
    folder = tmp_path / "data"
    (folder / "corpus").mkdir(parents=True)
    lines = [
        json.dumps(
            {"id": thread.id, "url": thread.url, "title": thread.title}
            | {"question_html": f"<pre>{escape(thread.question.markdown.replace('```', ''))}</pre>"}
            | {"answers": [{"html": f"<p>{escape(thread.answers[0].markdown)}</p>", "accepted": True}]}
        )
        for thread in THREADS[:8]
    ]
    for name, part in (("pytorch-forum", lines[:5]), ("stackoverflow-pytorch", lines[5:])):
        (folder / "corpus" / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(part).encode()))
    queries = (Query("shapes", "paste", traceback(SHAPES)), Query("nan", "prose", "my loss turns into NaN"))
    save_set(
        QuerySet(JUDGED, queries, {"shapes": {THREADS[0].id: 2}, "nan": {THREADS[7].id: 2}}),
        folder / "judged",
    )
    monkeypatch.setenv("TRACEFIX_DATA", str(folder))
    return folder
