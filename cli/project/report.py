"""`evidia project report`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cli.options import ProjectFolder, opened
from cli.output import JsonFlag, ReplaceFlag, report_failure, running, show, tell
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.entries import Case
from engine.project.layout import REPORTS, inside
from engine.project.project import Project
from engine.terminal import in_lines
from engine.workflows.core import own_results
from engine.workflows.report import jobs, state
from engine.workflows.report.changes import reporters_of
from engine.workflows.report.state import Report


def report(
    folder: ProjectFolder,
    case: Annotated[
        list[str] | None, Option(metavar="ACCESSION", help="Only this case; may be repeated.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="A folder, or for one report a .pdf or .html file. Default: PROJECT/reports."
        ),
    ] = None,
    conclusion: Annotated[
        str | None, Option(metavar="TEXT", help="Keep this as the case's conclusion; a draft until signed.")
    ] = None,
    addendum: Annotated[
        str | None, Option(metavar="TEXT", help="Add this to a signed report; needs --sign.")
    ] = None,
    sign: Annotated[
        str | None, Option(metavar="NAME", help="Sign with this name, and freeze it. This cannot be undone.")
    ] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write each case's report, as PDF and HTML. It shows stored results, and analyses nothing."""
    writes = (conclusion, addendum, sign) != (None, None, None)
    if writes and len(case or ()) != 1:
        raise EvidiaError("--conclusion, --addendum and --sign need exactly one --case.")
    if addendum is not None and (conclusion is not None or sign is None):
        raise EvidiaError("--addendum needs --sign NAME, and does not go with --conclusion.")
    failed = False
    with opened(folder, read_only=not writes) as project, running() as job:
        subjects = [_case(project, each) for each in case] if case else jobs.subjects(project)
        subjects = list(dict.fromkeys(subjects))
        out = out or inside(project.folder, REPORTS)
        one_file = out.suffix.lower() in jobs.SUFFIXES and not out.is_dir()
        if one_file and len(subjects) > 1:
            raise EvidiaError(
                f"{out}: there are {len(subjects)} reports. Give a folder, or choose one with --case."
            )
        if not subjects:
            raise EvidiaError(f"{folder}: it holds nothing to report. Add files with `evidia project add`.")
        stems = jobs.file_stems(project.cases.all())

        def files(subject: Case | None) -> list[Path]:
            stem = stems[subject.id if subject else None]
            return [out] if one_file else [out / f"{stem}{suffix}" for suffix in jobs.SUFFIXES]

        def guard(subject: Case | None, signing: bool = False) -> AbstractContextManager[None]:
            return own_results.report(files(subject), replace, project, subject, signing)

        # Before signing, which cannot be taken back.
        (out.parent if one_file else out).mkdir(parents=True, exist_ok=True)
        if writes and subjects[0]:
            with guard(subjects[0], signing=True):
                _write(job.silent(), project, subjects[0], conclusion, addendum, sign)
        reporters = reporters_of(project)
        for subject in job.each("Writing reports", subjects):
            row: dict[str, Any] = {"case": subject.accession if subject else None}
            try:
                with guard(subject):
                    made = jobs.open_report(job.silent(), project, subject, reporters=reporters)
                    _show(as_json, row, made, files(subject), jobs.save(job.silent(), made, files(subject)))
            except (EvidiaError, OSError) as error:
                failed = True
                report_failure(as_json, row, error)
    raise typer.Exit(int(failed))


def _case(project: Project, accession: str) -> Case | None:
    if (found := project.cases.find(accession)) is None:
        raise EvidiaError(
            f"{project.folder}: it has no case “{accession}”. `evidia project case` lists them."
        )
    return found


def _write(
    job: Job,
    project: Project,
    case: Case,
    conclusion: str | None,
    addendum: str | None,
    signer: str | None,
) -> None:
    signed = case.id in project.signatures.counts()
    if signed and addendum is None:
        raise EvidiaError(
            f"Case {case.accession} is signed, and frozen. Add to it with --addendum TEXT --sign NAME."
        )
    if addendum is not None and not signed:
        raise EvidiaError(f"Case {case.accession} is not signed yet. Give a --conclusion instead.")
    if conclusion is not None:
        state.keep_draft_text(project, case, 0, conclusion)
    if signer is not None:
        draft = jobs.open_report(job, project, case, addendum=True)
        state.sign(project, draft if addendum is None else jobs.with_text(draft, addendum), signer)


def _show(as_json: bool, row: dict[str, Any], made: Report, files: list[Path], fonts: list[str]) -> None:
    content = made.contents[-1]
    paths = {file.suffix.lower(): file for file in files}
    signatures = [{"by": each.signer, "when": each.when.isoformat()} for each, _ in made.signed]
    gaps = list(dict.fromkeys(gap for each in made.contents for gap in each.gaps))
    row |= {"status": "ok", "pdf": paths.get(".pdf"), "html": paths.get(".html"), "draft": not made.signed}
    row |= {"signatures": signatures, "gaps": gaps, "changes": made.changes, "missing_fonts": fonts}
    show(
        as_json,
        row,
        in_lines([f"{content.title} [{made.standing}]: {', '.join(map(str, files))}", *gaps]),
    )
    if made.changes:
        tell(f"{content.title}: not in its signed report, until an addendum: {'; '.join(made.changes)}.")
    for sentence in fonts:
        tell(f"{content.title}: {sentence}")
