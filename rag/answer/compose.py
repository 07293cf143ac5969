"""The quoted answer, which needs no LLM.

    hits = searcher.search(paste, k, filters)
    answer = compose(paste, hits, searcher.notices())

To move on to other causes, search for more hits and pass the `causes` of the earlier answers as `skip`.
`rag.answer.summary` adds an LLM's summary. `rag.answer.credit` has the labels for cards and lists.
"""

from collections.abc import Collection, Sequence

from rag.answer.credit import LEVEL_LABELS, credit, titled_link
from rag.answer.markdown import code_block, safe_markdown
from rag.answer.records import Answer, Cause
from rag.paste.records import Paste
from rag.search.hit import Hit
from rag.search.levels import level_of

HINT = "Paste the error with its traceback, or describe what goes wrong in a sentence."


def is_small_talk(paste: Paste) -> bool:
    return paste.text.lower().strip(" !.?") in ("", "hi", "hello", "thanks")


def compose(
    paste: Paste, hits: Sequence[Hit], notices: Sequence[str] = (), *, skip: Collection[Cause] = ()
) -> Answer:
    if is_small_talk(paste):
        return Answer(HINT, "nothing")
    shown = {cause.thread_id for cause in skip}
    causes = [
        Cause(number, hit.thread_id, "", safe_markdown(hit.answer[:600]))
        for number, hit in enumerate(hits, 1)
        if hit.thread_id not in shown and level_of(hit.confidence) != "nothing"
    ][:3]
    level = level_of(max((hits[cause.number - 1].confidence for cause in causes), default=0))
    parts = [f"**{LEVEL_LABELS[level]}**", code_block(paste.error.line, "text") if paste.error else ""]
    for cause in causes:
        hit = hits[cause.number - 1]
        parts += [f"### [{cause.number}] {titled_link(hit)}", credit(hit), cause.quote]
    return Answer("\n\n".join(filter(None, parts)), level, list(hits), tuple(notices), tuple(causes))
