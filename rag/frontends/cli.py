"""The `tracefix` command: its list of subcommands, and how each of them fails."""

import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rag.errors import TracefixError
from rag.frontends import console
from rag.frontends.commands.add import add
from rag.frontends.commands.ask import ask
from rag.frontends.commands.doctor import doctor
from rag.frontends.commands.info import info
from rag.frontends.commands.mcp import mcp
from rag.frontends.commands.options import fill_bare_llm
from rag.frontends.commands.rebuild import rebuild
from rag.frontends.commands.remove import remove
from rag.frontends.commands.run import run
from rag.frontends.commands.show import show

COMMANDS: dict[str, Callable[..., None]] = {
    "ask": ask,
    "run": run,
    "doctor": doctor,
    "show": show,
    "mcp": mcp,
    "add": add,
    "info": info,
    "remove": remove,
    "rebuild": rebuild,
}

# Python and Typer exit with 1 on a failure, and here 1 means that no answer was found.
FAILED = 2


def main(args: Sequence[str] | None = None) -> None:
    """Run one command and exit."""
    with console.prepared():
        typer.main.get_command(application()).main(sys.argv[1:] if args is None else args, "tracefix")


def application() -> typer.Typer:
    app = typer.Typer(callback=_tracefix, no_args_is_help=True, rich_markup_mode=None)
    for name, command in COMMANDS.items():
        # The options that follow the program given to `run` are that program's.
        settings = {"allow_interspersed_args": name != "run", "help_option_names": ["-h", "--help"]}
        app.command(name, cls=_Command, context_settings=settings)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        console.say(f"tracefix {version('tracefix')}")
        raise typer.Exit


def _tracefix(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Paste a PyTorch or CUDA error; get the fix that worked for others."""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_llm = any("--llm" in parameter.opts for parameter in self.params)
        return super().parse_args(ctx, fill_bare_llm(args) if takes_llm else args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (typer.Exit, typer.BadParameter):
            raise
        except (TracefixError, OSError) as error:
            console.remark(f"tracefix: {' '.join(str(error).splitlines())}")
        except MemoryError:
            console.remark("tracefix: Out of memory.")
        except Exception:
            console.remark(f"{traceback.format_exc()}tracefix: This failure is a bug. Please report it.")
        raise typer.Exit(FAILED)
