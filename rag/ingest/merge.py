"""Two copies of a thread become one that is at least as full and as new as either."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from rag.thread import Post, Thread

_WORD = re.compile(r"\w+")
_COMPARED_WORDS = 200
_SAME_POST = 0.7


def merge(stored: Thread, incoming: Thread, *, complete: bool = False) -> Thread:
    """Merge post by post; the result equals `stored` when `incoming` brings nothing new.

    `complete` says that `incoming` was just fetched whole, so that what it lacks was deleted or withdrawn.
    """
    if complete or incoming.is_note or incoming == stored:
        return incoming
    older, newer = (incoming, stored) if _recency(incoming) < _recency(stored) else (stored, incoming)
    return Thread(
        id=stored.id,
        url=newer.url,
        title=newer.title,
        question=_merge_post(older.question, newer.question),
        answers=_merge_answers(older, newer),
        tags=newer.tags or older.tags,
        views=max(older.views, newer.views),
    )


def _recency(thread: Thread) -> tuple[str, int, int, bool]:
    """Accepting an answer changes no date, so between copies of one date the view count tells the later."""
    posts = (thread.question, *thread.answers)
    return max(map(_date, posts)), thread.views, len(posts), thread.solved


def _date(post: Post) -> str:
    return post.updated or post.created or ""


def _merge_answers(older: Thread, newer: Thread) -> tuple[Post, ...]:
    merged = list(newer.answers)
    # A copy without a mark may simply not record marks: only a complete fetch withdraws one.
    old_posts = [replace(post, accepted=False) for post in older.answers] if newer.solved else older.answers
    twins = _pair(older.answers, newer.answers)
    for position, post in enumerate(old_posts):
        if (twin := twins.get(position)) is None:
            merged.append(post)
        else:
            merged[twin] = _merge_post(post, merged[twin])
    if all(post.number is not None for post in merged):
        merged.sort(key=lambda post: post.number or 0)
    elif len(merged) > len(newer.answers) and all(post.created for post in merged):
        merged.sort(key=lambda post: post.created or "")
    return tuple(merged)


def _pair(old: Sequence[Post], new: Sequence[Post]) -> dict[int, int]:
    """Map positions in `old` to those of the same posts in `new`, by the surest sign that both have."""
    twins: dict[int, int] = {}
    free = dict(enumerate(new))
    for sign in range(len(_signs(Post("")))):
        known: dict[Hashable, list[int]] = {}
        for position, post in free.items():
            known.setdefault(_signs(post)[sign], []).append(position)
        for position, post in enumerate(old):
            if position not in twins and (key := _signs(post)[sign]) is not None:
                twin = next(
                    (at for at in known.get(key, ()) if at in free and _may_match(post, free[at])), None
                )
                if twin is not None:
                    twins[position] = twin
                    del free[twin]
    for position, post in enumerate(old):
        if position not in twins and (twin := _edited_twin(post, free)) is not None:
            twins[position] = twin
            del free[twin]
    return twins


def _signs(post: Post) -> tuple[Hashable, ...]:
    signed = (post.author, post.created) if post.author and post.created else None
    return post.number, post.url and (post.url, post.markdown), signed, post.markdown, post.url


def _may_match(one: Post, other: Post) -> bool:
    if one.number is not None and other.number is not None:
        return one.number == other.number
    return not (one.created and other.created and one.created[:10] != other.created[:10])


def _edited_twin(post: Post, free: dict[int, Post]) -> int | None:
    """Find a post that has nothing but its text to be known by, although that was edited."""
    likeness = {
        position: SequenceMatcher(None, _words(post), _words(other), autojunk=False).ratio()
        for position, other in free.items()
        if _may_match(post, other) and not (post.url and other.url) and not (post.created and other.created)
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best is not None and likeness[best] >= _SAME_POST else None


def _words(post: Post) -> list[str]:
    return _WORD.findall(post.markdown[: 20 * _COMPARED_WORDS].lower())[:_COMPARED_WORDS]


def _merge_post(old: Post, new: Post) -> Post:
    """`new` is from the later copy, and wins unless `old` is dated later or `new` lacks the field."""
    accepted = old.accepted or new.accepted
    if _date(old) > _date(new):
        old, new = new, old
    return Post(
        markdown=new.markdown or old.markdown,
        url=new.url or old.url,
        author=new.author or old.author,
        created=new.created or old.created,
        updated=new.updated or old.updated,
        license=new.license or old.license,
        score=new.score or old.score,
        number=new.number or old.number,
        reply_to=new.reply_to or old.reply_to,
        accepted=accepted,
    )
