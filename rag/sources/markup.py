"""A post's HTML as Markdown."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from rag.sources import escaping, limits
from rag.sources.links import web_url
from rag.text import printable

# Below this depth only text and code are kept, which bounds both recursion and indentation.
_MAX_DEPTH = 40
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "s": "~~", "strike": "~~", "del": "~~"}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_CONTAINERS = {"p", "div", "li", "dl", "dt", "dd", "details", "summary", "section", "article", "figure"}
_HIDDEN = {"-comment", "script", "style", "svg", "template", "noscript", "figcaption", "title", "button"}
_FURNITURE = {"meta", "poll-info", "quote-controls", "onebox-metadata"}
_LANGUAGE = re.compile(r"\blang(?:uage)?-(?!auto\b|none\b|nohighlight\b|plaintext\b)([\w+#-]{1,30})")
_SPACES = re.compile(r"  +")
# Stand-ins, until a paragraph's white space is settled, for a `<br>` and for a space in inline code.
_BREAK, _KEPT_SPACE = "\x03", "\x04"
_LINE_END = re.compile(r" ?[\n\x03][ \n\x03]*")
_BACKTICKS = re.compile(r"`+")


def to_markdown(html: str, base_url: str = "") -> str:
    """Convert a post. Links are resolved against `base_url`, and dropped unless they are http(s)."""
    limits.check_html(html)
    body = LexborHTMLParser(f"<body>{printable(html)}").body
    markdown = "\n\n".join(_Writer(base_url, 0).blocks_of(body)) if body else ""
    # A numeric entity can spell a control code.
    return printable(markdown) if "&#" in html else markdown


class _Writer:
    """Collects the blocks of one container: the post, a quote, a list item or a table cell."""

    def __init__(self, base_url: str, depth: int) -> None:
        self._base_url = base_url
        self._depth = depth
        self._blocks: list[str] = []
        self._inline: list[str] = []

    def blocks_of(self, node: LexborNode) -> list[str]:
        self._children(node)
        self._end_paragraph()
        return self._blocks

    def _nested(self, node: LexborNode) -> str:
        return "\n\n".join(_Writer(self._base_url, self._depth).blocks_of(node))

    def _children(self, node: LexborNode) -> None:
        if self._depth >= _MAX_DEPTH:
            self._code_block(node)
            return
        self._depth += 1
        for child in node.iter(include_text=True):
            self._node(child)
        self._depth -= 1

    def _node(self, node: LexborNode) -> None:
        match tag := node.tag or "":
            case "-text":
                self._inline.append(escaping.literal(node.text_content or ""))
            case "code" | "kbd" | "tt" | "samp":
                self._code(node)
            case "pre":
                self._code_block(node)
            case "br":
                self._inline.append(_BREAK)
            case "a":
                self._link(node)
            case "img":
                self._image(node)
            case "blockquote":
                self._add(_quoted(self._nested(node)))
            case "aside":
                self._aside(node)
            case "ul" | "ol":
                self._list(node)
            case "table":
                self._table(node)
            case "hr":
                self._add("---")
            case "iframe" | "video" | "source":
                self._add(self._preview_link(node.attributes.get("src"), "") or self._nested(node))
            case _ if tag in _CONTAINERS:
                if tag != "div" or _FURNITURE.isdisjoint(_classes(node)):
                    self._end_paragraph()
                    self._children(node)
                    self._end_paragraph()
            case _ if tag in _EMPHASIS:
                self._wrap(node, _EMPHASIS[tag], _EMPHASIS[tag])
            case _ if tag in _HEADINGS:
                text = self._nested(node)
                self._add(f"{_HEADINGS[tag]} {text}" if text and "\n" not in text else text)
            case _ if tag not in _HIDDEN:
                self._children(node)

    def _end_paragraph(self) -> None:
        if self._inline:
            text = "".join(self._inline)
            self._inline = []
            if not text.isspace() and (text := _paragraph(text)):
                self._blocks.append(text)

    def _add(self, block: str) -> None:
        self._end_paragraph()
        if block:
            self._blocks.append(block)

    def _wrap(self, node: LexborNode, opening: str, closing: str) -> None:
        inline, start = self._inline, len(self._inline)
        inline.append("")
        self._children(node)
        # Unbalanced HTML puts whole blocks inside inline elements; those stay unwrapped.
        if self._inline is inline:
            text = "".join(inline[start:])
            if core := text.strip(f" \t\n\xa0{_BREAK}"):
                before, _, after = text.partition(core)
                inline[start:] = [before, opening, escaping.within(opening, core), closing, after]

    def _code(self, node: LexborNode) -> None:
        code = _code_text(node)
        if "\n" in (stripped := code.strip()):
            self._code_block(node)
        elif stripped:
            # Two spans that touch would read as one run of backticks.
            if self._inline[-2:] == ["`", ""]:
                self._inline.append(" ")
            ticks = "`" * (_longest_backticks(stripped) + 1)
            padding = " " * (len(ticks) > 1)
            before, _, after = code.partition(stripped)
            self._inline += [
                before,
                ticks,
                padding,
                stripped.replace(" ", _KEPT_SPACE),
                padding,
                ticks,
                after,
            ]

    def _code_block(self, node: LexborNode) -> None:
        code = _code_text(node).removesuffix("\n")
        if code.strip():
            classes = _classes(node) + _classes(node.first_child or node)
            language = _LANGUAGE.search(" ".join(classes))
            fence = "`" * max(3, _longest_backticks(code) + 1)
            self._add(f"{fence}{language[1] if language else ''}\n{code}\n{fence}")

    def _link(self, node: LexborNode) -> None:
        url = web_url(node.attributes.get("href"), self._base_url)
        classes = _classes(node)
        if url is None or "mention" in classes or "mention-group" in classes:
            self._children(node)
        elif "lightbox" in classes:
            self._inline.append(f"![image]({_destination(url)})")
        elif node.css_first("img:not(.emoji)") and not node.text().strip():
            self._inline.append(f"[{self._nested(node)}]({_destination(url)})")
        elif node.text().strip() == node.attributes["href"]:
            self._inline.append(f"<{url}>")
        else:
            if self._inline and self._inline[-1].endswith("!"):
                self._inline[-1] = self._inline[-1][:-1] + r"\!"
            self._wrap(node, "[", f"]({_destination(url)})")

    def _image(self, node: LexborNode) -> None:
        classes = _classes(node)
        if "emoji" in classes:
            self._inline.append(escaping.literal(node.attributes.get("alt") or ""))
        elif "avatar" not in classes and (url := web_url(node.attributes.get("src"), self._base_url)):
            self._inline.append(f"![image]({_destination(url)})")

    def _aside(self, node: LexborNode) -> None:
        classes, attributes = _classes(node), node.attributes
        if "onebox" in classes:
            source, title = node.css_first("a[href]"), node.css_first("h3, h4")
            href = attributes.get("data-onebox-src") or (source.attributes["href"] if source else None)
            self._add(self._preview_link(href, title.text() if title else ""))
            return
        quote = node.css_first("blockquote")
        if "quote" not in classes or quote is None:
            self._add(self._nested(node))
            return
        header = next((child for child in node.iter() if "title" in _classes(child)), None)
        link = header.css_first("a[href]") if header else None
        if link and not attributes.get("data-username"):
            self._add(self._preview_link(link.attributes["href"], link.text()))
            return
        name = attributes.get("data-username") or (header.text() if header else "")
        name = re.sub(r"[^\w .@-]", "", " ".join(name.split()))[:100].strip() or "Someone"
        self._add(_quoted(f"**{name} wrote:**\n\n{self._nested(quote)}".rstrip()))
        if link:
            self._add(self._preview_link(link.attributes["href"], link.text()))

    def _preview_link(self, href: str | None, title: str) -> str:
        if not (url := web_url(href, self._base_url)):
            return ""
        label = escaping.within("[", escaping.literal(" ".join(title.split())))
        return _paragraph(f"[{label}]({_destination(url)})" if label else f"<{url}>")

    def _list(self, node: LexborNode) -> None:
        start = node.attributes.get("start") or ""
        first = int(start) if start.isdecimal() and len(start) < 7 else 1
        items = []
        for number, item in enumerate(filter(None, self._items(node)), first):
            marker = f"{number}. " if node.tag == "ol" else "- "
            head, *rest = item.split("\n")
            items.append("\n".join([marker + head, *(line and " " * len(marker) + line for line in rest)]))
        self._add("\n".join(items))

    def _items(self, node: LexborNode) -> Iterator[str]:
        for child in node.iter(include_text=True):
            writer = _Writer(self._base_url, self._depth)
            writer._node(child)
            writer._end_paragraph()
            yield "\n\n".join(writer._blocks)

    def _table(self, node: LexborNode) -> None:
        rows = [
            [self._nested(cell) for cell in row.iter()]
            for section in node.iter()
            for row in section.iter()
            if row.tag == "tr"
        ]
        cells = [cell for row in rows for cell in row]
        if not cells or any("\n" in cell for cell in cells):
            self._add("\n\n".join(filter(None, cells)))
            return
        width = max(map(len, rows))
        rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
        lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
        self._add("\n".join(f"| {line} |" for line in lines))


def _paragraph(prepared: str) -> str:
    text = prepared.replace("\t", " ").replace("\xa0", " ").strip(f" \n{_BREAK}")
    if "  " in text:
        text = _SPACES.sub(" ", text)
    if "\n" in text or _BREAK in text:
        text = _LINE_END.sub(lambda found: "  \n" if _BREAK in found[0] else "\n", text)
    return escaping.paragraph(text).replace(_KEPT_SPACE, " ")


def _classes(node: LexborNode) -> list[str]:
    return (node.attributes.get("class") or "").split() if node.is_element_node else []


def _code_text(node: LexborNode) -> str:
    child = node.first_child
    if child is not None and child.next is None and child.is_text_node:
        return child.text_content or ""
    parts = node.traverse(include_text=True)
    return "".join("\n" if part.tag == "br" else part.text_content or "" for part in parts)


def _longest_backticks(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code))) if "`" in code else 0


def _destination(url: str) -> str:
    return url.replace("(", "%28").replace(")", "%29")


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n")) if text else ""
