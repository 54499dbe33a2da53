"""Where a case's report stands: what is signed, what is still a draft, and how the two are printed."""

from dataclasses import dataclass

from engine.errors import EvidiaError
from engine.project.entries import Case
from engine.project.layout import DRAFT_KEY
from engine.project.project import Project
from engine.project.signing import Signature, checked_text
from engine.reports.case_document import Block, Content, Document, Heading, Panel, Table, Text

NOTICE = "For research use only. Not a medical device, and not for diagnosis."
TYPED_NAME = "The signature is a typed name. Evidia has not checked who typed it."


@dataclass(frozen=True)
class Draft:
    """The next thing to sign: the report or, once that is signed, an addendum."""

    text: str
    content: Content


@dataclass(frozen=True)
class Report:
    """A case's signatures, each with what it froze, and the draft of the next one."""

    case: Case | None  # None for the files with no case, which cannot be signed.
    signed: tuple[tuple[Signature, Content], ...]
    draft: Draft | None  # Never None while nothing is signed.
    changes: tuple[str, ...] = ()  # Since the last signature.

    @property
    def contents(self) -> list[Content]:
        return [content for _, content in self.signed] + ([self.draft.content] if self.draft else [])

    @property
    def standing(self) -> str:
        if not self.signed:
            return "DRAFT, not signed"
        addenda = len(self.signed) - 1
        more = f", {addenda} {'addendum' if addenda == 1 else 'addenda'}" if addenda else ""
        return f"Signed{more}" + (", with a DRAFT addendum" if self.draft else "")


def draft_text(project: Project, case_id: int, number: int) -> str:
    """What has been written so far for signature `number`."""
    return str(project.choices.get(None, _key(case_id, number), ""))


def keep_draft_text(project: Project, case: Case, number: int, text: str) -> None:
    text = checked_text(text)
    if text != draft_text(project, case.id, number):
        what = f"addendum {number}" if number else "the conclusion"
        project.choices.put(
            None, {_key(case.id, number): text or None}, f"Draft {what} of case {case.accession}"
        )


def sign(project: Project, report: Report, signer: str) -> None:
    """Sign the draft as it is in `report`, which the signer saw, whatever has changed in the project."""
    if report.case is None or report.draft is None:
        raise EvidiaError("Only the draft of a case can be signed.")
    draft = report.draft
    project.signatures.add(report.case.id, len(report.signed), signer, draft.text, draft.content.to_bytes())


def document(report: Report) -> Document:
    """Lay a report out. Addenda follow the conclusion on the first page, where nobody can miss them."""
    contents, first = report.contents, report.contents[0]
    blocks = [*first.opening]
    for number, content in enumerate(contents):
        blocks.append(_statement(report, number, [*content.opening] if number else []))
    if any(content.summary for content in contents[1:]):
        words = "The findings that follow are as first signed. The addenda's newer findings are at the end."
        blocks.append(Text(words, "warning"))
    blocks += first.summary
    blocks += ([Heading("Evidence")] if first.summary else []) + [*first.evidence]
    for number, content in enumerate(contents[1:], 1):
        if content.summary:
            blocks += [Heading(f"Addendum {number}: what has changed"), *content.summary, *content.evidence]
    notice = NOTICE + (
        " It holds SYNTHETIC images." if any(content.synthetic for content in contents) else ""
    )
    code = f" · {report.signed[-1][0].digest[:12]}" if report.signed else ""
    # A name that an addendum has corrected must not head every page.
    title, patient = contents[-1].title, contents[-1].patient
    return Document(title, patient, report.standing + code, report.draft is not None, notice, blocks)


def _statement(report: Report, number: int, changes: list[Block]) -> Panel:
    title = f"Addendum {number}" if number else "Expert's conclusion"
    if number < len(report.signed):
        signature = report.signed[number][0]
        when = f"{signature.when:%Y-%m-%d %H:%M} {signature.when.tzname()}"
        signed = Table((), [("Signed by", signature.signer), ("Signed on", when)], (1, 5))
        return Panel("expert", title, [Text(signature.text), *changes, signed, Text(TYPED_NAME, "small")])
    assert report.draft is not None
    if report.case is None:
        return Panel("warning", "Draft", [Text("To write and sign a conclusion, file these under a case.")])
    text = Text(report.draft.text) if report.draft.text else Text("None has been written.", "small")
    unsigned = Text("This is a draft. Nobody has signed it, and it may change.", "warning")
    return Panel("expert", f"{title} (draft)", [text, *changes, unsigned])


def _key(case_id: int, number: int) -> str:
    return f"{DRAFT_KEY}{case_id} {number}"
