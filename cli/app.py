"""The command tree, and the one place where a failure becomes a line and an exit code."""

import importlib
from collections.abc import Sequence

import typer

from cli.output import tell
from engine.errors import explain

GROUPS = ("tissue", "project", "models")


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for group in GROUPS:
        app.add_typer(importlib.import_module(f"cli.{group}").app, name=group)
    try:
        app(list(arguments), prog_name="evidia")
    except SystemExit as ended:
        return int(ended.code or 0)
    except Exception as error:
        tell(explain(error))
        return 1
    return 0
