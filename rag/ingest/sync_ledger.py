"""What earlier syncs of a site have done.

An entry is written after its thread and counts only while the index holds that very text. So a crash, a
removal or an import can cause a needless fetch, but never a missed one.
"""

import json
import time
import zlib
from collections.abc import Iterable
from datetime import datetime

from rag.sources.fields import Record
from rag.sources.remote.site import Held, Site
from rag.store.database import Database, sync_key
from rag.thread import Thread


class Ledger:
    def __init__(self, database: Database, site: Site) -> None:
        self._database, self._site = database, site.name
        self._bookmark_key = f"sync bookmark {site.name} {site.scope}"

    def held(self) -> dict[int, Held]:
        held = {}
        for thread_id in self._database.thread_ids(self._site):
            number = thread_id.rpartition("/")[2]
            if _is_number(number) and (thread := self._database.thread(thread_id)):
                entry = self._database.state(sync_key(thread.id))
                if not entry or entry["checksum"] != _checksum(thread):
                    entry = {"version": None, "fetched": 0}
                created = (
                    datetime.fromisoformat(asked).timestamp() if (asked := thread.question.created) else 0
                )
                held[int(number)] = Held(
                    entry["version"], entry["fetched"], created, thread.tags, thread.solved
                )
        return held

    def record(self, saved: Iterable[tuple[Thread, Record | None]]) -> None:
        with self._database.transaction():
            for thread, version in saved:
                entry = {"version": version, "fetched": int(time.time()), "checksum": _checksum(thread)}
                self._database.set_state(sync_key(thread.id), entry)

    def bookmark(self) -> Record | None:
        """None too if threads were removed since, for they may lie before it."""
        state = self._database.state(self._bookmark_key)
        return state["at"] if state and state["threads"] <= self._count() else None

    def set_bookmark(self, bookmark: Record | None) -> None:
        if bookmark or self._database.state(self._bookmark_key):
            self._database.set_state(
                self._bookmark_key, bookmark and {"at": bookmark, "threads": self._count()}
            )

    def _count(self) -> int:
        return len(self._database.thread_ids(self._site))


def _is_number(text: str) -> bool:
    """An imported thread may have an id that is not the site's own."""
    return text.isdecimal() and len(text) < 19 and text == str(int(text))


def _checksum(thread: Thread) -> int:
    posts = [(post.markdown, post.accepted) for post in (thread.question, *thread.answers)]
    return zlib.crc32(json.dumps([thread.title, posts]).encode())
