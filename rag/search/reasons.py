"""Why a hit matched, in a few words."""

from rag.search.features import Features
from rag.search.query import Query

_SAME, _CLOSE, _RELATED = 0.75, 0.5, 0.6


def thread_reason(query: Query, evidence: Features, at: int) -> str:
    value = {name: values[at] for name, values in evidence.items()}
    if query.paste.error is None:
        if value["title_cosine"] >= _SAME or value["same_message"] >= _CLOSE:
            return "asks much the same question"
        return "covers what you ask about" if value["coverage"] >= _SAME else "on a related topic"
    if value["same_message"] >= _CLOSE:
        if value["same_direction"] < 0:
            return "the same kind of mismatch, with other types or the other way round"
        if value["same_subject"] < 0:
            return "the same kind of error, about other names"
        return "the same error message" if value["same_message"] >= _SAME else "nearly the same error message"
    if value["reworded_message"] >= _CLOSE:
        return "the same error in another of PyTorch's wordings"
    if value["coverage"] >= _SAME:
        return "the title or the answer has the words of your error"
    return "a similar problem" if value["cosine"] >= _RELATED else "shares some words with your error"


def note_reason(query: Query, evidence: Features, at: int) -> str:
    if evidence["message_match"][at] >= _SAME:
        return "the note lists this message"
    if evidence["message_match"][at] >= _CLOSE:
        return "the note lists a similar message"
    if query.paste.error is None and evidence["title_cosine"][at] >= _RELATED:
        return "the note describes this problem"
    return "a note on a related topic"
