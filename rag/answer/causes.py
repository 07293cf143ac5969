"""Chooses up to three distinct causes from the hits."""

from collections.abc import Collection, Iterator, Sequence, Set

from rag.answer.facts import Fact
from rag.answer.markdown import plain
from rag.answer.note_causes import by_fit, read_sections
from rag.answer.outdated import outdated
from rag.answer.quotation import quotation
from rag.answer.records import Cause
from rag.ingest.terms import terms, wording
from rag.paste.records import Paste
from rag.search.hit import Hit
from rag.search.levels import level_of
from rag.search.version_conflict import version_conflict

MOST_CAUSES = 3

_MAX_CONTEXT = 3_000
_SAME_CAUSE = 0.5


def choose_causes(
    paste: Paste, hits: Sequence[Hit], fact: Fact | None, skip: Collection[Cause]
) -> list[Cause]:
    """The best note of the guide gets one place, and more only where the posts leave them empty."""
    shown = {(cause.thread_id, cause.heading) for cause in skip}
    wanted = _terms_of_error(paste)
    matching = [(n, hit) for n, hit in enumerate(hits, 1) if level_of(hit.confidence) != "nothing"]

    def unseen(number: int, hit: Hit) -> list[Cause]:
        causes = _note_causes(number, hit, paste, fact) or [_post_cause(number, hit, paste, wanted)]
        return [cause for cause in causes if (cause.thread_id, cause.heading) not in shown]

    notes = (unseen(number, hit) for number, hit in matching if hit.kind == "guide")
    spare = next(filter(None, notes), [])
    chosen = [spare.pop(0)] if spare else []
    for number, hit in matching:
        if len(chosen) < MOST_CAUSES and hit.kind != "guide" and (causes := unseen(number, hit)):
            posts = [cause for cause in (*skip, *chosen) if not cause.heading]
            if causes[0].heading or not _repeats(causes[0], posts, wanted):
                chosen.append(causes[0])
                spare += causes[1:]
    return sorted([*chosen, *spare][:MOST_CAUSES], key=lambda cause: cause.number)


def _terms_of_error(paste: Paste) -> set[str]:
    if paste.error is None:
        return set(terms((paste.prose or paste.text)[:_MAX_CONTEXT]))
    failing = " ".join(frame.code for frame in paste.error.user_frames[-1:])
    return set(terms(f"{wording(paste.error.signature)} {failing}"))


def _post_cause(number: int, hit: Hit, paste: Paste, wanted: Set[str]) -> Cause:
    quote = quotation(hit.answer, wanted)
    conflict = version_conflict(hit.answer, paste)
    warnings = [f"**Do not copy its versions.** {plain(conflict)}"] if conflict else []
    warnings += [f"**Outdated:** {change}" for change in outdated(quote)]
    return Cause(number, hit.thread_id, "", quote, tuple(warnings))


def _note_causes(number: int, hit: Hit, paste: Paste, fact: Fact | None) -> list[Cause]:
    if hit.kind not in ("guide", "note"):
        return []
    _, sections = read_sections(hit.answer)
    ranked = by_fit(
        sections, set(terms(" ".join(_evidence(paste)))), set(terms(fact.points_to if fact else ""))
    )
    return [
        Cause(number, hit.thread_id, section.heading, f"{section.explanation}\n\n{section.change}".strip())
        for section in ranked
    ]


def _evidence(paste: Paste) -> Iterator[str]:
    yield paste.prose[:_MAX_CONTEXT]
    if paste.error:
        yield paste.error.message
        frames = (*paste.error.user_frames[-2:], *paste.error.frames[-1:])
        yield from (f"{frame.function} {frame.code}" for frame in frames)


def _repeats(cause: Cause, others: Collection[Cause], wanted: Set[str]) -> bool:
    """Two quotations give one cause if, the error's own words aside, they share most of their terms."""
    own = set(terms(cause.quote)) - wanted
    for other in others:
        theirs = set(terms(other.quote)) - wanted
        if own == theirs or len(own & theirs) > _SAME_CAUSE * (len(own) * len(theirs)) ** 0.5:
            return True
    return False
