"""`evidia project report` and `letterhead`."""

import dataclasses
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
from engine.reasoning.domain import term_key
from engine.reports.case_document import Question
from engine.terminal import in_lines
from engine.words import counted
from engine.workflows.core import own_results
from engine.workflows.report import jobs, laboratory, state
from engine.workflows.report.changes import reporters_of
from engine.workflows.report.layout import Appendix
from engine.workflows.report.pictures import MOST_PICTURES
from engine.workflows.report.state import Draft, Report


@dataclasses.dataclass(frozen=True)
class _Written:
    """What the options write into a case's report."""

    conclusion: str | None
    addendum: str | None
    lines: list[str]
    pictures: str | None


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
    state_: Annotated[
        list[str] | None,
        Option(
            "--state",
            metavar="LINE=TEXT",
            help="State a line, as Ki-67=20% or Category=LSIL; may be repeated.",
        ),
    ] = None,
    pictures: Annotated[
        str | None,
        Option(metavar="N,N…", help='Choose up to six of the pictures that --json lists; "" for none.'),
    ] = None,
    appendix: Annotated[
        list[Appendix] | None, Option(help="Add this part of the appendix; may be repeated.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Add the whole appendix.")] = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write each case's one-page report, as PDF and HTML. It shows stored results, and analyses nothing.

    JSON keys: case (null for the files with no case), status, pdf, html, draft, signatures (by, when), gaps
    (what is not known), statement (the expert's lines), pictures (number, caption, chosen), changes (since
    the last signature), missing_fonts. A report that fails has case, status (error) and error.
    """
    writes = any(each is not None for each in (conclusion, addendum, sign, pictures)) or bool(state_)
    parts = list(Appendix) if full else appendix or []
    if writes and len(case or ()) != 1:
        raise EvidiaError("--conclusion, --state, --pictures, --addendum and --sign need exactly one --case.")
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
                _write(
                    job.silent(),
                    project,
                    subjects[0],
                    _Written(conclusion, addendum, state_ or [], pictures),
                    sign,
                )
        reporters = reporters_of(project)
        for subject in job.each("Writing reports", subjects):
            row: dict[str, Any] = {"case": subject.accession if subject else None}
            try:
                with guard(subject):
                    made = jobs.open_report(
                        job.silent(), project, subject, reporters=reporters, appendix=bool(parts)
                    )
                    fonts = jobs.save(job.silent(), made, files(subject), parts)
                    _show(as_json, row, made, files(subject), fonts)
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


def _write(job: Job, project: Project, case: Case, written: _Written, signer: str | None) -> None:
    conclusion, addendum = written.conclusion, written.addendum
    signed = case.id in project.signatures.counts()
    if signed and addendum is None:
        raise EvidiaError(
            f"Case {case.accession} is signed, and frozen. Add to it with --addendum TEXT --sign NAME."
        )
    if addendum is not None and not signed:
        raise EvidiaError(f"Case {case.accession} is not signed yet. Give a --conclusion instead.")
    if conclusion is not None:
        state.keep_draft_text(project, case, 0, conclusion)
    if signer is None and not written.lines and written.pictures is None:
        return
    made = jobs.open_report(job, project, case, addendum=True, appendix=False)
    assert made.draft is not None
    answers = [_answer(made.draft, line) for line in written.lines]
    ticks = made.draft.ticks if written.pictures is None else _ticks(made.draft, written.pictures)
    typed = {**made.draft.answers, **{each.title: text for each, text in answers if not each.is_closed}}
    for question, text in answers:
        if question.is_closed:
            state.keep_closed_answer(project, case, question.title, text)
    state.keep_draft(
        project, case, len(made.signed), dataclasses.replace(made.draft, answers=typed, ticks=ticks)
    )
    if signer is not None:
        made = jobs.open_report(job, project, case, addendum=True)
        state.sign(project, made if addendum is None else jobs.with_text(made, addendum), signer)


def _answer(draft: Draft, line: str) -> tuple[Question, str]:
    title, equals, text = line.partition("=")
    for question in draft.front.questions:
        if equals and term_key(question.title) == term_key(title):
            return question, text.strip()
    titles = ", ".join(question.title for question in draft.front.questions) or "none"
    raise EvidiaError(f"--state “{line[:40]}”: give LINE=TEXT. This case's lines are: {titles}.")


def _ticks(draft: Draft, numbers: str) -> dict[str, bool]:
    offers = {str(number): each.key for number, each in enumerate(draft.front.offers, 1)}
    wanted = set(numbers.replace(",", " ").split())
    if wanted - offers.keys() or len(wanted) > MOST_PICTURES:
        raise EvidiaError(
            f"--pictures “{numbers[:40]}”: give at most {MOST_PICTURES} numbers. "
            f"This case has {counted(len(offers), 'picture')} to choose from."
        )
    return {key: number in wanted for number, key in offers.items()}


def letterhead(
    name: Annotated[str | None, Option(help="The laboratory's name.")] = None,
    address: Annotated[str | None, Option(help="Its address, on one line or several.")] = None,
    logo: Annotated[str | None, Option(metavar="FILE", help='A picture; "" for none.')] = None,
    phrase: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Save a phrase; may be repeated.")
    ] = None,
    forget: Annotated[list[str] | None, Option(metavar="TEXT", help="Forget a saved phrase.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show or set the laboratory's letterhead and saved phrases, for the reports of all your projects.

    JSON keys: name, address, logo, phrases.
    """
    now = laboratory.laboratory()
    if (name, address, logo) != (None, None, None):
        picture = now.logo if logo is None else laboratory.read_logo(Path(logo)) if logo else None
        now = laboratory.set_letterhead(
            now.name if name is None else name, now.address if address is None else address, picture
        )
    for text in forget or ():
        now = laboratory.forget_phrase(text)
    for text in phrase or ():
        now = laboratory.save_phrase(text)
    row = {"name": now.name, "address": now.address, "logo": bool(now.logo), "phrases": list(now.phrases)}
    lines = [*now.address.splitlines(), f"Logo: {'yes' if now.logo else 'none'}"]
    lines += [f"Phrase: {' '.join(each.split())}" for each in now.phrases]
    show(as_json, row, in_lines([now.name or "The laboratory has no name yet.", *lines]))


def _show(as_json: bool, row: dict[str, Any], made: Report, files: list[Path], fonts: list[str]) -> None:
    content = made.contents[-1]
    paths = {file.suffix.lower(): file for file in files}
    signatures = [{"by": each.signer, "when": each.when.isoformat()} for each, _ in made.signed]
    gaps = list(dict.fromkeys(gap for each in made.contents for gap in each.gaps))
    row |= {"status": "ok", "pdf": paths.get(".pdf"), "html": paths.get(".html"), "draft": not made.signed}
    row |= {"signatures": signatures, "gaps": gaps, "changes": made.changes, "missing_fonts": fonts}
    row["statement"] = {line.title: line.text for line in content.front.statement} if content.front else {}
    row["pictures"] = (
        [
            {"number": number, "caption": made.draft.caption(each), "chosen": each in made.draft.chosen}
            for number, each in enumerate(made.draft.front.offers, 1)
        ]
        if made.draft
        else []
    )
    show(
        as_json,
        row,
        in_lines([f"{content.title} [{made.standing}]: {', '.join(map(str, files))}", *gaps]),
    )
    if made.changes:
        tell(f"{content.title}: not in its signed report, until an addendum: {'; '.join(made.changes)}.")
    for sentence in fonts:
        tell(f"{content.title}: {sentence}")
