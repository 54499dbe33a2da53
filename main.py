"""Starts the window or a command."""

import glob
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from cli import COMMANDS
from engine.folders import make_private, start_log
from engine.interpreter import collect_less, loading


def main() -> None:
    multiprocessing.freeze_support()
    make_private()
    start_log()
    arguments = with_wildcards(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    if not arguments or _is_file(arguments[0]):
        sys.exit(_window([Path(argument) for argument in arguments]))
    collect_less()
    from cli.app import run

    sys.exit(run(arguments, (lambda folder: _window([], folder)) if _has_display() else None))


def with_wildcards(arguments: Sequence[str]) -> list[str]:
    """Put in the files that `*.svs` stands for, which Windows' shells leave to the program."""
    expanded = []
    for argument in arguments:
        is_pattern = not argument.startswith("-") and ("*" in argument or "?" in argument)
        found = glob.glob(argument.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        expanded += sorted(found) or [argument]
    return expanded


def _is_file(argument: str) -> bool:
    """A bare word that names no file is a command, perhaps a mistyped one."""
    if argument in COMMANDS or argument.startswith("-"):
        return False
    return Path(argument).exists() or not argument.isalpha()


def _has_display() -> bool:
    if sys.platform != "linux":
        return True
    offscreen = os.environ.get("QT_QPA_PLATFORM") in ("offscreen", "minimal")
    return not offscreen and bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _window(paths: Sequence[Path], demo: Path | None = None) -> int:
    if not (_has_display() or os.environ.get("QT_QPA_PLATFORM")):
        sys.exit("There is no display to open the window on. `evidia --help` lists the commands.")
    return load_window()(paths, demo)


def load_window() -> Callable[[Sequence[Path], Path | None], int]:
    collect_less()
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"  # Or it reads every installed package's entry points.
    with loading():
        # Before PySide6, which reads the source of every module that is imported after it.
        import engine.workflows.tissue.similar  # noqa: F401
        from gui.app import run

    return run


if __name__ == "__main__":
    main()
