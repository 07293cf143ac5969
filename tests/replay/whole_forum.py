"""Syncs the archived forum through faults and kills, and compares the result with an import.

All of it: python -m tests.replay.whole_forum, with TRACEFIX_DATA set.
"""

import json
import os
import random
import subprocess
import tempfile
from pathlib import Path
from threading import Timer

from rag.sources.files import read_threads
from rag.store.summary import summarize
from rag.thread import Thread
from tests.frontends.command_line import TRACEFIX
from tests.replay.forum import Forum, archived_topics, topic
from tests.replay.harness import stored

_PASSING = 1_000_000


def sync_through_trouble(topics, archive, index, kills):
    """`archive` holds `topics`. Each kill ends a process at a random moment of its fetching and writing."""
    generator = random.Random(0)
    with Forum(topics, "/forum") as forum:
        imported = {
            int(thread.id.rpartition("/")[2]): thread
            for thread in read_threads([archive], site=forum.url)
            if isinstance(thread, Thread)
        }
        command = [*TRACEFIX, "sync", forum.url, "--index", str(index), "--json"]
        forum.fault_rate, held, countdown = 0.1, [], 0

        def intercept(request):
            nonlocal countdown
            if request.path.endswith("/latest.json") and generator.random() < 0.1:
                # A new topic at the top shifts every page, and its deletion shifts them back.
                if not forum.topics.pop(_PASSING, None) and countdown > 0:
                    forum.topics[_PASSING] = topic(1, id=_PASSING)
            elif "/t/" in request.path and (countdown := countdown - 1) == 0:
                Timer(generator.uniform(0, 0.01), process.kill).start()

        forum.intercept = intercept
        for _ in range(kills):
            share = len(topics) // (kills + 1)
            countdown = generator.randint(1, share // 2)
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            assert process.wait() not in (0, 2)
            held.append(len(stored(index).keys() & imported.keys()))
        forum.topics.pop(_PASSING, None)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        figures = {"requests": len(forum.requests), "faults": forum.faults_served.total(), "held": held}
    report, summary = json.loads(done.stdout), summarize(index)
    assert stored(index) == imported
    assert held == sorted(held)
    # Besides what was missing: a topic saved just before a kill, and none else.
    assert report["fetched"] <= len(topics) - held[-1] + 2
    assert (summary.threads, summary.awaiting_indexing) == (len(topics), 0)
    return figures | report | {"solved": summary.solved}


if __name__ == "__main__":
    data = Path(os.environ["TRACEFIX_DATA"])
    with tempfile.TemporaryDirectory() as folder:
        archive = data / "samples" / "urho3d-forum.tar.gz"
        print(sync_through_trouble(list(archived_topics(data)), archive, Path(folder), kills=50))
