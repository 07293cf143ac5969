"""What a renderer that trusts its input would make of our Markdown."""

import re

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from rag.text import printable

_TRUSTING = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])
_TRUSTING.validateLink = lambda url: True
_HARMLESS = {"body", "p", "br", "em", "strong", "code", "pre", "a", "ul", "ol", "li", "blockquote"}
_HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td"}


def rendered(markdown):
    return LexborHTMLParser(f"<body>{_TRUSTING.render(markdown)}").body


def assert_harmless(markdown, allow=()):
    assert printable(markdown) == markdown
    page = rendered(f"{markdown}\n\n**end**")
    assert {node.tag for node in page.traverse()} <= _HARMLESS | set(allow)
    assert all(re.match("https?://", a.attributes["href"], re.IGNORECASE) for a in page.css("a"))
    assert page.css("body > p")[-1].html == "<p><strong>end</strong></p>"
