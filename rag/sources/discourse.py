"""A Discourse topic, as `/t/ID.json` gives it, as a thread."""

from collections.abc import Iterator
from urllib.parse import quote

from rag.sources import fields
from rag.sources.fields import Record
from rag.sources.links import thread_id
from rag.sources.markup import to_markdown
from rag.sources.problem import Problem, Unreadable
from rag.thread import Post, Thread

_REGULAR, _MODERATOR_ACTION = 1, 2
_LIKE = 2


def read_topic(topic: Record, base_url: str) -> Thread:
    """Raises `Unreadable` for a malformed, private or deleted topic. `base_url` is from `links.site_url`."""
    if fields.text(topic, "archetype") == "private_message":
        raise Unreadable("private message")
    if topic.get("deleted_at"):
        raise Unreadable("deleted topic")
    if (number := fields.integer(topic, "id")) is None:
        raise fields.missing("id")
    if not (title := fields.line(topic, "title")):
        raise fields.missing("title")
    if not posts_of(topic):
        raise fields.missing("post_stream.posts")
    slug = quote(fields.line(topic, "slug") or "topic", safe="%")
    url = f"{base_url}/t/{slug}/{number}"
    accepted = _accepted_numbers(topic)
    posts = {
        position: _post(post, position, url, accepted=position in accepted)
        for post in posts_of(topic)
        if _is_public(post) and (position := _number(post))
    }
    return Thread(
        id=thread_id(base_url, number),
        url=url,
        title=title,
        question=posts.pop(1, Post("", url=url, number=1)),
        answers=tuple(posts[position] for position in sorted(posts)),
        tags=fields.tags(topic, "tags"),
        views=fields.integer(topic, "views") or 0,
    )


def topic_warnings(topic: Record, thread: Thread, where: str) -> Iterator[Problem]:
    """Tell what a topic refers to but lacks. A topic's first reply from the site holds only 20 posts."""
    for number in sorted(_accepted_numbers(topic) - {post.number for post in thread.answers}):
        yield Problem(where, "accepted post missing", f"post {number} of {thread.id}", skipped=False)
    listed, held = topic["post_stream"].get("stream"), len(posts_of(topic))
    if isinstance(listed, list) and len(listed) > held:
        detail = f"the file has {held} of the {len(listed)} posts of {thread.id}"
        yield Problem(where, "posts missing", detail, skipped=False)


def posts_of(topic: Record) -> list[Record]:
    return fields.children(fields.child(topic, "post_stream"), "posts")


def _accepted_numbers(topic: Record) -> set[int]:
    marks = [
        fields.child(topic, "accepted_answer"),
        *fields.children(topic, "accepted_answers"),
        *(post for post in posts_of(topic) if fields.flag(post, "accepted_answer")),
    ]
    return {number for mark in marks if (number := fields.integer(mark, "post_number") or 0) > 1}


def _is_public(post: Record) -> bool:
    return (
        fields.integer(post, "post_type") in (None, _REGULAR, _MODERATOR_ACTION)
        and not (post.get("action_code") or post.get("deleted_at"))
        and not any(fields.flag(post, state) for state in ("hidden", "cooked_hidden", "user_deleted"))
    )


def _number(post: Record) -> int:
    if not (number := fields.integer(post, "post_number")):
        raise Unreadable("missing field", 'a post has no "post_number"')
    return number


def _post(post: Record, number: int, topic_url: str, *, accepted: bool) -> Post:
    actions = fields.children(post, "actions_summary")
    likes = (fields.integer(action, "count") for action in actions if fields.integer(action, "id") == _LIKE)
    return Post(
        markdown=to_markdown(fields.text(post, "cooked"), topic_url) or fields.markdown(post, "raw"),
        url=topic_url if number == 1 else f"{topic_url}/{number}",
        author=fields.line(post, "username"),
        created=fields.date(post, "created_at"),
        updated=fields.date(post, "updated_at"),
        score=next(likes, 0) or 0,
        number=number,
        reply_to=fields.integer(post, "reply_to_post_number"),
        accepted=accepted,
    )
