"""The two JSON routes, as Gradio API endpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import gradio as gr
from gradio.events import api
from pydantic import BaseModel, Field, ValidationError

from rag.answer.records import as_json
from rag.errors import TracefixError
from rag.retriever import Retriever

MAX_RESULTS = 50


class _Question(BaseModel, strict=True):
    """Gradio publishes the types of a route's parameters and does not check them."""

    text: str
    k: Annotated[int, Field(ge=1, le=MAX_RESULTS)]
    site: str | list[str]
    tag: str | list[str]
    since: str | None
    until: str | None


def add_routes(retriever: Retriever, *, has_llm: bool) -> None:
    def retrieve(
        text: str,
        k: int = 5,
        site: str | list[str] | None = None,
        tag: str | list[str] | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> dict[str, Any]:
        """The best k threads for an error, however weak, as {"hits": [...]}."""
        with _told_to_the_caller():
            question = _Question(text=text, k=k, site=site or [], tag=tag or [], since=since, until=until)
            return {"hits": [as_json(hit) for hit in retriever.retrieve(**dict(question))]}

    def ask(
        text: str,
        k: int = 5,
        site: str | list[str] | None = None,
        tag: str | list[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        llm: bool = False,
    ) -> dict[str, Any]:
        """The cited fix for an error, as `tracefix ask --json` prints it."""
        with _told_to_the_caller():
            question = _Question(text=text, k=k, site=site or [], tag=tag or [], since=since, until=until)
            # A name in its place would let a caller choose what the server loads.
            if not isinstance(llm, bool):
                raise TracefixError("llm: Input should be true or false")
            if llm and not has_llm:
                raise TracefixError("This server has no LLM. Start it with --llm.")
            return as_json(retriever.ask(**dict(question), llm=llm))

    api(retrieve, api_name="retrieve")
    api(ask, api_name="ask")


@contextmanager
def _told_to_the_caller() -> Iterator[None]:
    """Gradio withholds the message of any other exception."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise gr.Error(f"{first['loc'][0]}: {first['msg']}", print_exception=False) from error
    except TracefixError as error:
        raise gr.Error(str(error), print_exception=False) from error
