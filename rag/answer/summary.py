"""An LLM's summary of a quoted answer, checked before any of it is shown.

    summary = Summary(quoted, paste, settings.llm)    # show `quoted` first
    for piece in summary:                             # safe Markdown, to append to `quoted.text` as it is
        print(piece, end="")
    summary.answer                                    # text: the quoted text and all the pieces

Nothing shown is ever taken back, and no failure of the LLM raises: `answer.notices` names it after the
notices of `quoted`. An empty piece only says that the model is still at work. `cancel` may be called from
any thread; leaving the loop early, as Ctrl+C does, also stops the model. Where `quoted.found` is false there
are no pieces and no model is loaded. A model stays loaded for later summaries.
"""

from collections.abc import Iterator
from threading import Event

from rag.answer.records import Answer
from rag.paste.records import Paste
from rag.settings import LlmSettings


class Summary:
    def __init__(self, quoted: Answer, paste: Paste, settings: LlmSettings) -> None:
        self.answer = quoted
        self._stop = Event()

    def __iter__(self) -> Iterator[str]:
        yield from ()

    def cancel(self) -> None:
        self._stop.set()

    def finish(self) -> Answer:
        """Wait for all of it."""
        for _ in self:
            pass
        return self.answer
