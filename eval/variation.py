"""More threads than the corpus has: copies whose every line differs, so that no cache helps a build."""

import random
import re
from collections.abc import Iterator, Sequence

from eval.data import Record

# Tags, entities and the words that make a frame a frame stay, so a copy is parsed like its original.
_WORD = re.compile(r"<[^<>]*>|&\w+;|Traceback \(most recent call last\)|\bline \d|\b(?P<word>[a-z]{3,})\b")
_EVERY = 6
_COINED = 0.05


def copies(records: Sequence[Record], count: int) -> Iterator[Record]:
    """`count` changed copies of each record, the same on every run."""
    chance = random.Random(0)
    words = [found["word"] for record in records for found in _words(record["title"])] or ["tensor"]

    def new_word() -> str:
        # Real text keeps bringing new words, and the keyword index grows with them.
        return "".join(chance.choices(words, k=2 if chance.random() < _COINED else 1))

    def vary_line(line: str) -> str:
        found = _words(line)
        first = chance.randrange(min(len(found), _EVERY)) if found else 0
        parts, at = [], 0
        for word in found[first::_EVERY]:
            parts += [line[at : word.start()], new_word()]
            at = word.end()
        return "".join([*parts, line[at:]])

    def vary(text: str | None) -> str | None:
        return text and "\n".join(map(vary_line, text.split("\n")))

    for copy in range(1, count + 1):
        for record in records:
            yield record | {
                "id": f"{record['id']}-{copy}",
                "title": f"{vary(record['title'])} {new_word()}",
                "question_html": vary(record.get("question_html")),
                "answers": [answer | {"html": vary(answer["html"])} for answer in record["answers"]],
            }


def _words(line: str) -> list[re.Match[str]]:
    return [found for found in _WORD.finditer(line) if found["word"]]
