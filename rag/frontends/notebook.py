"""`%load_ext rag`: the fix under a failing cell."""

import sys
from typing import Any

from rag.errors import TracefixError
from rag.frontends.terminal import Terminal
from rag.retriever import ask


def show_fix(result: Any) -> None:
    """IPython has shown the traceback by now. With no fix to add, as for most typos, this adds nothing."""
    from IPython.display import publish_display_data

    if not isinstance(result.error_in_exec, Exception):
        return
    try:
        answer = ask(result.error_in_exec)
    except TracefixError as error:
        print(f"tracefix: {error}", file=sys.stderr)
        return
    if answer.found:
        markdown = str(answer)
        publish_display_data(
            {"text/markdown": markdown, "text/plain": Terminal.of(sys.stdout).render(markdown)}
        )
