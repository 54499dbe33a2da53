"""The command tree, and the one place where a failure becomes a line and an exit code."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import engine
from cli import COMMANDS
from cli.output import tell
from engine.errors import explain
from engine.scratch import clear_leftovers
from engine.terminal import printable, spell_out_missing


class _LazyCommands(Mapping[str, Any]):
    """The commands by name. `cli/NAME.py` holds a group's `app`, or one function called NAME."""

    def __getitem__(self, name: str) -> Any:
        summary = COMMANDS[name]
        module, parent = import_module(f"cli.{name}"), typer.Typer(rich_markup_mode=None)
        if hasattr(module, "app"):
            parent.add_typer(module.app, name=name, help=summary, no_args_is_help=True)
        else:
            parent.command(name, help=summary)(getattr(module, name))
        return typer.main.get_group(parent).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Root(TyperGroup):
    """`evidia` itself. It loads only the command that runs, and keeps usage errors printable."""

    def __init__(self, **options: Any) -> None:
        options["commands"] = _LazyCommands()
        super().__init__(**options)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        unloaded = [TyperCommand(name, help=summary) for name, summary in COMMANDS.items()]
        TyperGroup(commands=unloaded).format_commands(ctx, formatter)

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _printable_usage_errors():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _printable_usage_errors():
            return super().invoke(ctx)


@contextmanager
def _printable_usage_errors() -> Iterator[None]:
    """A usage error may quote an argument, and Typer prints those itself."""
    try:
        yield
    except Exception as error:
        # Typer does not export their class. The help that it shows for a bare group is one too.
        if hasattr(error, "format_message") and type(error).__name__ != "NoArgsIsHelpError":
            vars(error)["message"] = printable(vars(error)["message"])
        raise


app = typer.Typer(cls=_Root, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"Evidia {engine.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An offline pathology workstation, for research use only.

    Without a command, `evidia [PROJECT | FILE...]` opens the window.
    """


def run(arguments: Sequence[str], open_demo: Callable[[Path], int] | None = None) -> int:
    """Run a command and return its exit code. `open_demo` shows the demo, where there is a display."""
    spell_out_missing(sys.stdout)
    spell_out_missing(sys.stderr)
    clear_leftovers()
    try:
        app(list(arguments), prog_name="evidia", obj=open_demo)
    except SystemExit as ended:
        return int(ended.code or 0)
    except Exception as error:
        tell(explain(error))
        return 1
    return 0
