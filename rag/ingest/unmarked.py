"""The post that most likely solved a thread, judged by what was said and liked rather than by a mark."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rag.ingest.cues import Cues, read_cues, seeks_help
from rag.thread import Post, Thread

# From `python -m eval.unmarked --fit`: the log-odds that each trait adds to a reply's being the solution.
WEIGHTS = {
    "after it worked": -0.7,
    "asker fails": -0.8,
    "asker found it": 1.2,
    "asker goes on": -0.3,
    "asker says it works": 1.0,
    "asker solves it later": -0.4,
    "asker thanks": -0.3,
    "asker's last word": 0.4,
    "asks": -0.7,
    "built upon": -0.7,
    "by asker": -0.7,
    "code": 0.5,
    "confirmed": 0.8,
    "first help": 0.8,
    "length": 0.2,
    "likes": 1.6,
    "refuted": -0.2,
    "thanked": 1.4,
}
_MIN_SHARE_OF_ODDS = 0.52
_MIN_LEAD_IN_VOTES = 2
# A longer thread is a discussion, or holds several problems.
_MAX_REPLIES = 30
# Lengths of prose, in characters: a verdict that explains nothing, and a post that says more than thanks.
_BARE_VERDICT = 60
_OWN_ACCOUNT = 200
_WORDS_OF_THANKS = 12
_NAME = re.compile(r"\w+(?:[.-]\w+)*")


@dataclass(slots=True, eq=False)
class Reply:
    """`reactions` are what the asker said to it, each with the share that was meant for this reply."""

    post: Post
    cues: Cues
    by_asker: bool
    reactions: list[tuple[Cues, float]] = field(default_factory=list)


def likely_solution(thread: Thread) -> Post | None:
    if not 0 < len(thread.answers) <= _MAX_REPLIES:
        return None
    replies = read_replies(thread.question, thread.answers)
    odds = _odds(replies)
    best = odds.index(max(odds))
    if odds[best] >= _MIN_SHARE_OF_ODDS * sum(odds) and _has_evidence(replies, best) and seeks_help(thread):
        return replies[best].post
    return None


def confirmed_post(thread: Thread, position: int) -> Post | None:
    """The earlier post that holds the fix, if the answer at `position` only points to it or thanks for it."""
    post, earlier = thread.answers[position], thread.answers[:position]
    if not earlier or len(post.own_text) > _OWN_ACCOUNT:
        return None
    cues = read_cues(post)
    targets = set(re.findall(r"https?://[^\s<>()?]+", post.own_text))
    linked = next((other for other in earlier if other.url in targets), None)
    if linked and not cues.has_code:
        return linked
    if post.author != thread.question.author or not _is_bare_thanks(cues):
        return None
    replies = read_replies(thread.question, thread.answers[max(position - _MAX_REPLIES, 0) : position + 1])
    odds = dict(zip(replies, _odds(replies), strict=True))
    candidates = _addressees(replies[-1], replies[:-1]) if post.author else replies[:-1]
    return max(candidates, key=odds.__getitem__).post if candidates else None


def read_replies(question: Post, answers: Sequence[Post]) -> list[Reply]:
    replies: list[Reply] = []
    for post in answers:
        reply = Reply(
            post, read_cues(post), by_asker=post.author is not None and post.author == question.author
        )
        if reply.by_asker:
            addressed = _addressees(reply, replies)
            for earlier in addressed:
                earlier.reactions.append((reply.cues, 1 / len(addressed)))
        replies.append(reply)
    return replies


def traits(replies: list[Reply], position: int) -> dict[str, float]:
    reply = replies[position]
    cues, said_later = reply.cues, _said_later(replies, position)
    common = {
        "likes": math.log1p(max(reply.post.score, 0)),
        "length": math.log1p(min(len(reply.post.own_text), 600)),
        "code": cues.has_code,
        "asks": cues.asks,
        "asker goes on": any((said.asks or said.failed) and not said.worked for said in said_later),
        "asker solves it later": any(said.found for said in said_later),
    }
    if reply.by_asker:
        return common | {
            "by asker": True,
            "asker found it": cues.found,
            "asker says it works": cues.worked,
            "asker thanks": cues.thanks,
            "asker fails": cues.failed,
            "asker's last word": not said_later,
        }
    return common | {
        "first help": all(other.by_asker for other in replies[:position]),
        "confirmed": max((share for said, share in reply.reactions if said.worked or said.found), default=0),
        "thanked": max((share for said, share in reply.reactions if said.thanks), default=0),
        "refuted": max((share for said, share in reply.reactions if said.failed), default=0),
        "after it worked": _worked_before(replies, position),
        "built upon": any(said.has_code or len(said.prose) > _OWN_ACCOUNT for said, _ in reply.reactions),
    }


def _is_bare_thanks(cues: Cues) -> bool:
    """Whether a post holds nothing of the fix. One that does must not give way to a guess at its source."""
    short = len(cues.prose.split()) <= _WORDS_OF_THANKS and not (cues.has_code or cues.has_link)
    return short and (cues.thanks or cues.worked) and not (cues.failed or cues.tells_how)


def _addressees(reply: Reply, earlier: list[Reply]) -> list[Reply]:
    """The posts that the asker answers: those named, quoted or replied to, or else all since their last."""
    others = [other for other in earlier if not other.by_asker]
    words = set(_NAME.findall(reply.post.markdown[:2000].lower()))
    named = {other.post.author: other for other in others if (other.post.author or "").lower() in words}
    if reply.post.reply_to is not None:
        named |= {other.post.author: other for other in others if other.post.number == reply.post.reply_to}
    if named:
        return list(named.values())
    own = [position for position, other in enumerate(earlier) if other.by_asker]
    return earlier[own[-1] + 1 :] if own else earlier


def _said_later(replies: list[Reply], position: int) -> list[Cues]:
    return [other.cues for other in replies[position + 1 :] if other.by_asker]


def _worked_before(replies: list[Reply], position: int) -> bool:
    """Once the asker's problem is solved, further help is about another one."""
    return any(other.by_asker and other.cues.worked and not other.cues.failed for other in replies[:position])


def _odds(replies: list[Reply]) -> list[float]:
    return [
        math.exp(sum(WEIGHTS[trait] * value for trait, value in traits(replies, position).items()))
        for position in range(len(replies))
    ]


def _has_evidence(replies: list[Reply], position: int) -> bool:
    """Being the best of the replies is not enough: somebody must have said or shown that it helped."""
    reply = replies[position]
    cues, said_later = reply.cues, _said_later(replies, position)
    if said_later and said_later[-1].failed and not said_later[-1].worked:
        return False
    if reply.by_asker:
        unsettled = (cues.failed or cues.asks) and not (cues.found and cues.worked)
        explained = cues.has_code or cues.has_link or len(cues.prose) > _BARE_VERDICT
        return (cues.found or cues.worked) and explained and not unsettled
    if cues.me_too and not (cues.worked or cues.found or cues.has_code):
        return False
    if any(said.worked and not said.failed for said, _ in reply.reactions):
        return True
    if _worked_before(replies, position) or (
        cues.asks and not (cues.has_code or cues.has_link or reply.post.score)
    ):
        return False
    if any(_is_content(said) for said, _ in reply.reactions):
        return True
    # A lone reply gets a like out of politeness, so it has to beat that.
    rivals = [max(other.post.score, 0) for other in replies if other is not reply]
    lead = reply.post.score - max(rivals, default=1)
    return lead >= _MIN_LEAD_IN_VOTES and not any(said.asks or said.failed for said in said_later)


def _is_content(said: Cues) -> bool:
    """Thanks are also mere manners, before a question or a promise to try."""
    return said.thanks and not (said.asks or said.put_off or said.failed)
