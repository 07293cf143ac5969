import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from rag.sources.markup import to_markdown
from rag.sources.problem import Unreadable
from rag.thread import Post

BASE = "https://example.org/t/topic/1"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
fragments = st.sampled_from(
    [*'ab1 *_`[]()<>#-+=!&|~.:\\"', "  ", "```", "&amp;", "1. ", "http://example.org"]
)


def rendered(markdown):
    return LexborHTMLParser(MarkdownIt().enable(["table", "strikethrough"]).render(markdown)).body


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "<p>Call load_state_dict or add_(x) in _call_impl</p>",
            "Call load_state_dict or add_(x) in _call_impl",
        ),
        ("<p>forward(*input, **kwargs), 2 * 3 &lt; x[0]</p>", "forward(*input, **kwargs), 2 * 3 < x[0]"),
        ("<p>[rank0]: RuntimeError: size [3, 4]</p>", "[rank0]: RuntimeError: size [3, 4]"),
        ("<p>line 1, in &lt;module&gt;<br>\nfoo()</p>", "line 1, in \\<module>  \nfoo()"),
        ("<blockquote><p>a<br>b</p></blockquote>", "> a  \n> b"),
        (
            '<pre><code class="lang-python">if a:\n\n    b  \n</code></pre>',
            "```python\nif a:\n\n    b  \n```",
        ),
        ('<pre><code class="lang-auto">```\nx</code></pre>', "````\n```\nx\n````"),
        ("<p>See <code>a\n  b</code></p>", "See\n\n```\na\n  b\n```"),
        ("<p><code>a  `b`</code></p>", "`` a  `b` ``"),
        ('<a href="/t/other/2">that (one)</a>', "[that (one)](https://example.org/t/other/2)"),
        ('<a href="https://example.org/a_b">https://example.org/a_b</a>', "<https://example.org/a_b>"),
        ('<a href="javascript:alert(1)">click</a><img src="data:image/png,x">', "click"),
        ("[click]<span>(javascript:alert(1))</span>", "[click]\\(javascript:alert(1))"),
        (
            '<a class="mention" href="/u/helper">@helper</a> <img class="emoji" alt=":smile:">',
            "@helper :smile:",
        ),
        ("<p>a<script>alert(1)</script><!-- b --></p>", "a"),
        ("<p>\x1b[31mred&#27;[0m\ud800</p>", "red"),
        ("<p><b>bold <p>open</div></i><pre>code", "**bold**\n\n**open**\n\n```\ncode\n```"),
        ('<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol>', "3. a\n\n   - b\n4. c"),
        ("<h2><a class=anchor href=#a></a>Fix</h2><hr>", "## Fix\n\n---"),
        ("<table><tr><th>a<th>b<tr><td>x|y<td>2</table>", "| a | b |\n| --- | --- |\n| x\\|y | 2 |"),
        ("<details><summary>Log</summary><pre>x</pre></details>", "Log\n\n```\nx\n```"),
        (
            '<p><div class="lightbox-wrapper"><a class="lightbox" href="/big.png"><img src="/small.png" alt="shot">'
            '<div class="meta"><span>shot.png</span><span>80×20 3 KB</span></div></a></div></p>',
            "![image](https://example.org/big.png)",
        ),
        (
            '<aside class="onebox"><header><a href="https://example.org/f.py">example.org</a></header>'
            "<article><h4>f.py</h4><pre><code>not the poster's</code></pre></article></aside>",
            "[f.py](https://example.org/f.py)",
        ),
        (
            '<aside class="quote" data-topic="2"><div class="title"><a href="/t/2">Other</a></div>'
            "<blockquote>Its first lines</blockquote></aside>",
            "[Other](https://example.org/t/2)",
        ),
    ],
)
def test_conversion(source, expected):
    assert to_markdown(source, BASE) == expected


@pytest.mark.parametrize("attribute", ['data-username="asker"', ""])
def test_a_quote_is_shown_but_is_not_the_posters(attribute):
    markdown = to_markdown(
        f'<aside class="quote" {attribute}><div class="title"><img class="avatar" src="/a.png"> asker:</div>'
        "<blockquote><p>It fails</p><pre>x\n\ny</pre></blockquote></aside><blockquote>My log</blockquote>"
    )
    assert markdown.startswith("> **asker wrote:**\n>\n> It fails")
    assert Post(markdown).own_text == "> My log"


@seeded
@given(st.lists(st.lists(fragments, max_size=12).map("".join), min_size=1, max_size=3))
def test_text_renders_as_itself(lines):
    body = rendered(to_markdown("<p>" + "<br>".join(map(html.escape, lines))))
    assert body.text().split() == " ".join(lines).split()
    assert {node.tag for node in body.traverse()} <= {"body", "p", "br"}


@seeded
@given(
    st.lists(fragments | st.just("\n"), max_size=20).map(lambda parts: f"x{''.join(parts)}x"),
    st.sampled_from(["", "<blockquote>", "<ul><li>", "<b>", "<ol><li><blockquote>"]),
)
def test_code_blocks_are_exact(code, around):
    markdown = to_markdown(f"{around}<pre><code>{html.escape(code)}</code></pre>")
    assert rendered(markdown).css_first("pre").text() == f"{code}\n"


def test_deep_nesting_keeps_its_text_up_to_the_limit():
    assert "core" in to_markdown("<blockquote>" * 900 + "core")
    with pytest.raises(Unreadable, match="nested too deeply"):
        to_markdown("<div>" * 100_000)


@pytest.mark.parametrize("source", ["x" * 2_000_001, "<p>x" * 20_001], ids=["characters", "elements"])
def test_a_huge_post_is_refused(source):
    with pytest.raises(Unreadable, match="too large"):
        to_markdown(source)
