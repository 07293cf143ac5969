"""tracefix run"""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rag.frontends.commands.ask import remark_notices
from rag.frontends.commands.options import Config, Index, NoGuide
from rag.frontends.console import remark
from rag.settings import Settings

if TYPE_CHECKING:
    from rag.frontends.watch.program import Ending

# A shell's codes.
_CANNOT_START, _NOT_FOUND, _BY_SIGNAL = 126, 127, 128
_INTERRUPT, _KILL, _BROKEN_PIPE = 2, 9, 13
_KILLED = (
    "No program can catch signal 9, so there is no traceback. Unless someone ran `kill -9`, it usually comes "
    "from the kernel or the job scheduler, when main memory (not the GPU's) runs out. "
    "`dmesg` or `sacct` will tell.\n\n"
    "Ask for more memory, use fewer DataLoader workers, or keep less data in memory. "
    "The remedies in full: `tracefix show guide/killed-out-of-memory`"
)


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...", help="The program and its arguments.")],
    no_guide: NoGuide = False,
    index: Index = None,
    config: Config = None,
) -> None:
    """Run a program and, if it fails, look its error up.

    Input, output, signals and the exit code pass through. The fix goes to standard error.
    """
    from rag.frontends.watch.program import watch
    from rag.frontends.watch.signals import exit_like

    Settings.load(config)  # a mistake in it should not come out after hours of training
    try:
        ending = watch(command)
    except OSError as error:
        remark(f"tracefix: Cannot run {command[0]}: {error.strerror}.")
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_START) from error
    if ending.code and not ending.stopped and _signal_of(ending) not in (_INTERRUPT, _BROKEN_PIPE):
        # Whatever goes wrong from here on, the exit code stays the program's.
        with suppress(KeyboardInterrupt, OSError):
            try:
                _explain(Path(command[0]).name, ending, no_guide, index, config)
            except Exception as error:
                remark(f"tracefix: The error could not be looked up. {error}")
    exit_like(ending.code)


def _explain(name: str, ending: "Ending", no_guide: bool, index: Path | None, config: Path | None) -> None:
    from rag.frontends.terminal import Terminal
    from rag.paste.parser import parse
    from rag.retriever import Retriever

    number = _signal_of(ending)
    # A shell would now print the signal's name, such as "Segmentation fault".
    last_word = (signal.strsignal(number) or "").partition(":")[0] if number else ""
    how = f"was killed by signal {number} ({last_word})" if number else f"exited with code {ending.code}"
    remark(f"\ntracefix: {name} {how}.\n")
    terminal = Terminal.of(sys.stderr)
    if number == _KILL:
        # What it printed before has nothing to do with a kill.
        terminal.show(_KILLED)
        return
    text = f"{ending.output}\n{last_word}"
    if (error := parse(text).error) is None or error.type.endswith("Warning"):
        remark("Its output holds no error to look up.")
        return
    answer = Retriever.open(index, guide=False if no_guide else None, config=config).ask(text)
    terminal.show(answer.text)
    remark_notices(answer)


def _signal_of(ending: "Ending") -> int | None:
    """Also where a shell script has turned it into an exit code."""
    number = -ending.code if ending.code < 0 else ending.code - _BY_SIGNAL
    return number if 0 < number < 32 and sys.platform != "win32" else None
