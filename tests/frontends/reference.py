"""Writes the reference in docs/commands.md from the command line: python -m tests.frontends.reference"""

from pathlib import Path

import typer

from rag.frontends.cli import application

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARK = "<!-- The rest is generated: python -m tests.frontends.reference -->\n"


def page():
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    group = typer.main.get_command(application())
    with group.make_context("tracefix", [], resilient_parsing=True, terminal_width=100) as top:
        parts.append(f"```text\n{group.get_help(top)}\n```\n")
        for name, command in group.commands.items():
            context = command.make_context(name, [], parent=top, resilient_parsing=True)
            parts.append(f"### tracefix {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
