"""Records of the thread format, the way in for any source that has no reader of its own."""

from rag.sources import fields
from rag.sources.fields import Record
from rag.sources.links import checked_id, thread_id_from_url, web_url
from rag.sources.markup import to_markdown
from rag.sources.problem import Unreadable
from rag.thread import Post, Thread


def read_record(record: Record) -> Thread:
    for key in ("url", "title"):
        if not fields.line(record, key):
            raise fields.missing(key)
    if "answers" not in record:
        raise fields.missing("answers")
    url = web_url(fields.text(record, "url"))
    if url is None:
        raise Unreadable("invalid field", f'"url" must be an http(s) address, not {record["url"]!r:.60}')
    return build_thread(record, _id(record, url), url)


def build_thread(record: Record, thread_id: str, url: str) -> Thread:
    question = Post(
        markdown=_body(record, "question_", url),
        url=url or None,
        author=fields.line(record, "author"),
        created=fields.date(record, "created"),
        updated=fields.date(record, "updated"),
        license=fields.line(record, "license"),
    )
    return Thread(
        id=thread_id,
        url=url,
        title=fields.line(record, "title") or "",
        question=question,
        answers=tuple(_answer(answer, url) for answer in fields.children(record, "answers")),
        tags=fields.tags(record, "tags"),
        views=fields.integer(record, "views") or 0,
    )


def _id(record: Record, url: str) -> str:
    stated = (fields.line(record, "id") or "").strip("/")
    if "/" in stated:
        return checked_id(stated)
    derived = thread_id_from_url(url)
    return f"{derived.rpartition('/')[0]}/{stated}" if stated else derived


def _answer(record: Record, thread_url: str) -> Post:
    if "html" not in record and "markdown" not in record:
        raise Unreadable("missing field", 'an answer has neither "html" nor "markdown"')
    return Post(
        markdown=_body(record, "", thread_url),
        url=web_url(fields.text(record, "url"), thread_url),
        author=fields.line(record, "author"),
        created=fields.date(record, "created"),
        updated=fields.date(record, "updated"),
        license=fields.line(record, "license"),
        score=fields.integer(record, "score") or 0,
        number=fields.integer(record, "number"),
        reply_to=fields.integer(record, "reply_to"),
        accepted=fields.flag(record, "accepted"),
    )


def _body(record: Record, prefix: str, url: str) -> str:
    if html := fields.text(record, f"{prefix}html"):
        return to_markdown(html, url)
    return fields.markdown(record, f"{prefix}markdown")
