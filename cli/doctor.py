"""`evidia doctor`."""

import typer

from cli.output import JsonFlag, show
from engine.workflows.admin.doctor import examine


def doctor(as_json: JsonFlag = False) -> None:
    failed = False
    for check in examine():
        row = {"check": check.name, "ok": check.ok, "detail": check.detail}
        show(as_json, row, f"{'ok' if check.ok else 'FAILED':<7}{check.name:<10}{check.detail}")
        failed |= not check.ok
    raise typer.Exit(failed)
