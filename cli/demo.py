"""`evidia demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cli.output import JsonFlag, Printer, ReplaceFlag, running, tell
from engine.workflows.admin.demo import demo_folder, run_demo


def demo(
    context: typer.Context,
    headless: Annotated[
        bool, Option("--headless", help="Open no window; write results and overlays.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where the project and the results go.")] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    open_window = context.obj
    if open_window and not (headless or as_json):
        raise typer.Exit(open_window(demo_folder(out)))
    with running() as job:
        lines = run_demo(job, out, replace)
    printer = Printer(as_json)
    for line in lines:
        printer(line)
    tell(f"Results, overlays and the project are in {demo_folder(out).parent}")
    printer.close()
