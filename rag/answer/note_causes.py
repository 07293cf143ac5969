"""The causes that a note lists under its headings, and which of them fit a paste."""

import textwrap
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile

from rag.answer.markdown import Block, code_block, safe_blocks
from rag.ingest.terms import terms

_BROKEN, _FIXED = Block("prose", "Broken:"), Block("prose", "Fixed:")
# A note lists its causes from the commonest down, so a later one needs evidence to move up.
_EVIDENCE_PER_PLACE = 1.5


@dataclass(frozen=True, slots=True)
class Section:
    heading: str
    explanation: str
    broken: str
    fixed: str

    @property
    def change(self) -> str:
        """The run of lines in which the fixed program differs from the broken one."""
        if not self.fixed:
            return ""
        opening, *lines, _ = self.fixed.split("\n")
        lines = [
            line for line in lines if line.strip() and not line.startswith(("assert ", "import ", "from "))
        ]
        new = [at for at, line in enumerate(lines) if line not in self.broken.split("\n")]
        if not new:
            return ""
        return code_block(textwrap.dedent("\n".join(lines[new[0] : new[-1] + 1])), opening.lstrip("`"))


@lru_cache(maxsize=256)
def read_sections(note: str) -> tuple[str, tuple[Section, ...]]:
    """What the error means, and its causes. A note that gives no fixed program has free form, and none."""
    groups: list[list[Block]] = [[]]
    for block in safe_blocks(note):
        if block.kind == "heading":
            groups.append([])
        groups[-1].append(block)
    meaning, *causes = groups
    sections = tuple(map(_section, causes))
    return _text(meaning), sections if any(section.fixed for section in sections) else ()


def by_fit(sections: tuple[Section, ...], seen: Set[str], pointed_to: Set[str]) -> list[Section]:
    """`seen` holds the terms of the paste, and `pointed_to` those of the cause that its numbers suggest."""
    texts = [set(terms(f"{section.heading} {section.explanation}")) for section in sections]
    programs = [set(terms(section.broken)) for section in sections]
    spread = Counter(term for text, program in zip(texts, programs, strict=True) for term in text | program)
    telling = {term for term in seen if spread[term] == 1}

    def fit(at: int) -> float:
        heading = set(terms(sections[at].heading))
        from_paste = len(telling & heading) + len(telling & texts[at]) / 2 + len(telling & programs[at]) / 2
        from_facts = 3 * len(pointed_to & heading) + 2 * len(pointed_to & texts[at])
        return from_paste + from_facts - _EVIDENCE_PER_PLACE * at**0.5

    return [sections[at] for at in sorted(range(len(sections)), key=fit, reverse=True)]


def _section(blocks: list[Block]) -> Section:
    heading, *body = blocks
    programs = {label: code.markdown for label, code in pairwise(body) if code.kind == "code"}
    explanation = list(takewhile(lambda block: block not in (_BROKEN, _FIXED), body))
    return Section(
        heading.markdown[2:-2], _text(explanation), programs.get(_BROKEN, ""), programs.get(_FIXED, "")
    )


def _text(blocks: list[Block]) -> str:
    return "\n\n".join(block.markdown for block in blocks)
