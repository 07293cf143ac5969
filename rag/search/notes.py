"""Matches a paste with the guide's notes. A note lists its exact messages, so wording decides."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rag.ingest.digest import prose_of
from rag.ingest.profile import Message
from rag.ingest.terms import phrase_terms, terms, whole_terms, wording
from rag.paste.signature import signature_of
from rag.search.features import Features, agreement, cosines, read_profile
from rag.search.query import Background, Query
from rag.store.keywords import TEXT_FIELDS, Field, idf
from rag.store.reader import Snapshot
from rag.store.segment_files import Array

_SHORT_LIST = 8
_CAUSE_TERMS = 150
_NEARBY_CHARACTERS = 1_500
_WHOLE_MESSAGE = 400
# A message that is not the root cause, such as a launcher's or a line of detail, counts for less.
_SECOND_HAND = 0.8
_TELLING_WEIGHT = 30
_MATCH = ("message_match", "message_precision", "message_mass", "same_subject", "exact_message")


class _Wording(NamedTuple):
    message: Message
    weights: dict[str, float]
    total: float


class Guide:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._wordings = lru_cache(maxsize=None)(self._read_wordings)
        self.background = lru_cache(maxsize=None)(self._read_background)

    def evidence(self, query: Query, k: int) -> tuple[Array, Features]:
        """The numbers of the likeliest notes, at least k of them, and what speaks for each."""
        paste, index = query.paste, self.snapshot.keywords
        root = Message.of(paste.error.signature, _WHOLE_MESSAGE) if paste.error else query.message
        others = "\n".join(error.signature for error in paste.errors[1:4])
        nearby = wording(f"{others}\n{signature_of(f'{paste.prose}{paste.code}'[:_NEARBY_CHARACTERS])}")
        in_root = root.grams
        around = in_root | {*whole_terms(nearby), *phrase_terms(nearby)}

        grams, words = list(around), query.focus_terms
        weights = self._weights(grams)
        own = np.array([gram in query.message.grams for gram in grams]) * weights
        by_message = index.score(grams, own + weights / 3, Field.ERRORS) / max(own.sum(), 1e-9)
        word_weights = self._weights(words)
        word_weights /= max(word_weights.sum(), 1e-9)
        by_words = [index.score(words, word_weights, field) for field in TEXT_FIELDS]
        by_topic = np.sum(by_words, axis=0)
        if query.focus_vector is not None:
            near, closeness = self.snapshot.vectors.nearest(query.focus_vector, 4 * _SHORT_LIST)
            by_topic[near[::-1]] += closeness[::-1]

        numbers = np.flatnonzero(index.searchable)
        lists = (by_message, by_topic)
        notes = np.unique([numbers[np.argsort(-score[numbers])[: max(k, _SHORT_LIST)]] for score in lists])
        by_meaning = cosines([query.focus_vector], self.snapshot, notes)[0]
        asked = {gram: weight for gram, weight in zip(grams, own.tolist(), strict=True) if weight}
        matches = [_best_match(self._wordings(note), query.message, asked, in_root, around) for note in notes]
        return notes, {
            **dict(zip(_MATCH, np.array(matches, np.float32).T, strict=True)),
            "title_cosine": by_meaning[Field.TITLE],
            "focus_cosine": by_meaning.max(axis=0),
            "focus_in_title": np.maximum(by_words[Field.TITLE], by_words[Field.QUESTION])[notes],
            "focus_in_answer": by_words[Field.ANSWER][notes],
        }

    def _weights(self, grams: Sequence[str]) -> Array:
        index = self.snapshot.keywords
        return idf(index.frequencies(grams, TEXT_FIELDS).max(axis=0), index.size)

    def _read_wordings(self, note: int) -> list[_Wording]:
        wordings = []
        for message in read_profile(self.snapshot.keywords.profile(note))[0].errors:
            grams = list(message.grams)
            weights = dict(zip(grams, self._weights(grams).tolist(), strict=True))
            wordings.append(_Wording(message, weights, sum(weights.values()) or 1))
        return wordings

    def _read_background(self, note: int) -> Background:
        thread = self.snapshot.database.thread_by_number(note)
        causes = terms(prose_of(thread.answers[0].markdown))[:_CAUSE_TERMS] if thread else []
        vector = None
        for _, fields, passages in self.snapshot.vectors.passages_of(np.array([note])):
            summary = passages[0] + passages[np.argmax(fields == Field.ANSWER)]
            vector = summary / np.linalg.norm(summary)
        wordings = [known.message for known in self._wordings(note)]
        return Background(wordings, list(dict.fromkeys(causes)), vector)


def _best_match(
    wordings: Sequence[_Wording],
    head: Message,
    asked: dict[str, float],
    root: frozenset[str],
    around: frozenset[str],
) -> tuple[float, ...]:
    """How the note's closest wording compares, in the order of `_MATCH`."""
    best: tuple[float, ...] = (0,) * len(_MATCH)
    asked_total = sum(asked.values()) or 1
    for message, weights, total in wordings:
        shared = sum(
            weights[gram] * (1 if gram in root else _SECOND_HAND) for gram in around & weights.keys()
        )
        recall = shared / total
        precision = sum(asked[gram] for gram in asked.keys() & weights.keys()) / asked_total
        # A long message that matches says more than a short one.
        mass = shared / (shared + _TELLING_WEIGHT)
        subject, direction = agreement(head, message)
        match = 0.55 * recall + 0.25 * precision + 0.2 * mass + 0.08 * direction * recall
        best = max(best, (match, precision, mass, subject, message == head))
    return best
