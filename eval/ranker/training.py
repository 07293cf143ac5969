"""Gathers the lists that the thread models learn from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from eval.ranker.labelled import foreign, judged, labelled
from eval.ranker.lists import open_snapshot
from rag.evaluation.linked import linked_set
from rag.evaluation.own_answer import answers_index, own_answer_set
from rag.evaluation.query_set import QuerySet, lot
from rag.ingest.writer import IndexWriter
from rag.store.reader import Snapshot

SMALL_INDEXES = (100, 1_000)
# Not the seed of `tracefix eval`, whose own-answer sample is then mostly other threads.
_SEED = 1


@contextmanager
def thread_sets(corpus: Snapshot) -> Iterator[list[tuple[QuerySet, Snapshot]]]:
    """Each set with the index that it is asked of. The small indexes teach that size does not matter."""
    database = corpus.database
    threads = sorted(database.threads(), key=lambda thread: lot(thread.id, _SEED))
    graded, own_answer = judged(), own_answer_set(threads, seed=_SEED)
    sets = [(one, corpus) for one in (graded, labelled("thread", database), foreign(), linked_set(threads))]
    with ExitStack() as stack:
        answers_alone, _ = stack.enter_context(answers_index(database, own_answer))
        sets.append((own_answer, open_snapshot(answers_alone)))
        for size in SMALL_INDEXES:
            folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            with IndexWriter.open(folder) as writer:
                writer.save(threads[:size])
                writer.index()
            small = QuerySet(f"judged on {size}", graded.queries, graded.qrels, graded.extra_qrels)
            sets.append((small, open_snapshot(folder)))
        yield sets
