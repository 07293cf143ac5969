"""Finds a stored thread by whichever name a user has for it."""

from contextlib import suppress

from rag.sources.links import thread_id_from_url, web_url
from rag.sources.problem import Unreadable
from rag.store.database import Database
from rag.thread import Thread


def named_thread(database: Database, name: str) -> Thread | None:
    """`name` is its id, its address, or the address of one of its replies."""
    if (url := web_url(name)) is None:
        return database.thread(name)
    with suppress(Unreadable):
        if thread := database.thread(name) or database.thread(thread_id_from_url(url)):
            return thread
    # Not every address tells its thread: stackoverflow.com/a/123 has only the answer's number.
    for thread in database.threads():
        if url == thread.url or any(url == post.url for post in thread.answers):
            return thread
    return None
