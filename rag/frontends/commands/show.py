"""tracefix show"""

import sys
from typing import Annotated

import typer

from rag.frontends.commands.options import Config, Index
from rag.settings import Settings, index_folder


def show(
    thread_id: Annotated[
        str, typer.Argument(metavar="ID", help="Such as guide/leaf-inplace, or a thread's URL.")
    ],
    index: Index = None,
    config: Config = None,
) -> None:
    """Print a whole thread, or a note of the guide."""
    from rag.frontends.terminal import Terminal
    from rag.frontends.whole_thread import find_thread, thread_markdown

    Settings.load(config)
    Terminal.of(sys.stdout).show(thread_markdown(find_thread(index_folder(index), thread_id)))
