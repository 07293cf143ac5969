"""Takes threads out of an index, by whatever name a user has for them."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from rag.errors import TracefixError
from rag.ingest.indexing import Progress
from rag.ingest.writer import IndexWriter, no_progress
from rag.settings import EncoderSettings
from rag.sources.links import site_url, thread_id_from_url, web_url
from rag.sources.problem import Unreadable
from rag.store.database import Database
from rag.store.reader import open_database
from rag.thread import GUIDE_SITE


def remove(
    folder: Path,
    names: Iterable[str],
    encoder: EncoderSettings | None = None,
    progress: Progress = no_progress,
) -> int:
    """Each name is a thread's id, the URL of a thread or a post, or a site. Gives the number removed."""
    if (database := open_database(folder)) is None:
        raise TracefixError(f"There is no index in {folder}.")
    with closing(database):
        thread_ids = {thread_id for name in names for thread_id in _named(database, name.strip())}
    with IndexWriter.open(folder, encoder, progress) as writer:
        writer.check_encoder()
        writer.remove(sorted(thread_ids))
        writer.index()
    return len(thread_ids)


def _named(database: Database, name: str) -> list[str]:
    if name.partition("/")[0] == GUIDE_SITE:
        raise TracefixError("The guide is built in and cannot be removed. To ask without it: --no-guide")
    site = (site_url(name) or "").partition("://")[2]
    found = (
        ([name] if database.thread(name) else [])
        or database.thread_ids(name)
        or _linked(database, name)
        # An address with a query, such as example.org/?p=7, names a page and not its whole site.
        or (database.thread_ids(site) if site and not {"?", "#"} & set(name) else [])
    )
    if not found:
        raise TracefixError(f"The index has no thread or site called {name}. Nothing was removed.")
    return found


def _linked(database: Database, name: str) -> list[str]:
    if (url := web_url(name)) is None:
        return []
    with suppress(Unreadable):
        if thread := database.thread(thread_id_from_url(url)):
            return [thread.id]
    # Not every address tells its thread: stackoverflow.com/a/123 has only the answer's number.
    return [
        thread.id
        for thread in database.threads()
        if url == thread.url or any(url == post.url for post in thread.answers)
    ]
