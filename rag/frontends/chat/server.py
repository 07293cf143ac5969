"""Puts the page, the routes and the guard together, and serves them until Ctrl-C."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import gradio as gr
import uvicorn
from fastapi import FastAPI

from rag.frontends.chat.guard import Guard
from rag.frontends.chat.logs import read_log
from rag.frontends.chat.page import build_page
from rag.search.searcher import Searcher

_STATIC = Path(__file__).parent / "static"
# These fonts come with Gradio. Its other themes fetch theirs from the web.
_THEME = gr.themes.Base(
    primary_hue="teal",
    neutral_hue="zinc",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
    font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=(400, 700)), "ui-monospace", "monospace"],
).set(body_background_fill="#fafaf9", body_background_fill_dark="#131416")


def run(
    listener: socket.socket,
    searcher: Searcher,
    password: str | None,
    on_ready: Callable[[], None],
    *,
    llm: bool,
) -> None:
    # Mounted, because `launch` takes no socket and calls its own routes, which the guard would refuse.
    app = FastAPI(openapi_url=None)
    app.add_route("/log", read_log, methods=["POST"])
    page = build_page(searcher, llm=llm)
    gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=_THEME,
        css_paths=[_STATIC / "page.css", _STATIC / "answer.css"],
        favicon_path=str(_STATIC / "icon.svg"),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # An open page holds a stream that never ends by itself.
            for connection in list(self.server_state.connections):
                connection.transport.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(Guard(app, password), ws="none", log_level="warning", timeout_graceful_shutdown=3)
    with suppress(KeyboardInterrupt):
        Server(config).run([listener])
