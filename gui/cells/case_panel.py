"""A case's suggested category and adequacy, and the category that its expert gives."""

from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QInputDialog, QMenu, QPushButton, QWidget

from engine.cells.adequacy import LEAST_AREA, MOST_AREA, Method
from engine.cells.bethesda import CATEGORIES, NILM, TERMS, UNSATISFACTORY
from engine.cells.perceived import ScaleTrust
from engine.project.entries import ImageEntry, Kind
from engine.reports.cell_marks import ASIDE, NEGATIVE, SEVERE, SUSPECTED
from engine.words import counted
from engine.workflows.cells.screening_cases import Cytology
from gui.annotate.editor import AnnotationEditor
from gui.cells.analyst import Analyst, is_field
from gui.cells.shown_case import CaseResult, ShownCase
from gui.project.image_actions import ImageActions
from gui.project.session import ProjectSession
from gui.verdicts.colours import ink, tint
from gui.widgets.actions import action, fill, push_button
from gui.widgets.labels import say, text_label
from gui.widgets.layout import column, row, stack

# A category has the digit that labels a cell with the same term.
_KEYS = {term: f"Ctrl+Shift+{n % 10}" for n, term in enumerate([*list(TERMS)[:9], UNSATISFACTORY], 1)}
_STYLES = {None: ASIDE, UNSATISFACTORY: ASIDE, NILM: NEGATIVE, "ASC-US": SUSPECTED, "LSIL": SUSPECTED}
_UNDO, _ALWAYS_UNDO = QKeySequence("Ctrl+Z"), QKeySequence("Ctrl+Alt+Z")


class CasePanel(QWidget):
    def __init__(
        self,
        session: ProjectSession,
        case: ShownCase,
        analyst: Analyst,
        images: ImageActions,
        editor: AnnotationEditor,
    ) -> None:
        super().__init__()
        self._session, self._case, self._analyst = session, case, analyst
        self._images, self._editor = images, editor
        self._file_selection = session.catalogue.file_selection(Kind.CELLS)
        self._steps = 0  # Changes of this case since the last edit of an image.
        self._make_actions()
        self.name, self.title = text_label(role="muted"), text_label(role="title")
        self.renewal = text_label(role="warning")
        self.reason, self.notes = text_label(), text_label(role="warning")
        self.next_step, self.meaning = text_label(role="muted"), text_label(role="muted")
        self.adequacy, self.indicators = text_label(role="heading"), text_label()
        self.file = push_button("", self._file)
        self.analyse = push_button("", self.remaining.trigger, self.remaining.toolTip())
        self.scale = push_button(
            "Set the pixel size of all its images…", lambda: editor.scale_dialog_for(case.entries())
        )
        self.agree_button = push_button("", self.agree.trigger, self.agree.toolTip())
        self.category, self.preparation = QPushButton(), QPushButton()
        self.category.setMenu(self._categories)
        self.preparation.setMenu(self._methods)
        head = column(0, 3, self.name, self.title, self.renewal, self.reason, self.notes, self.next_step)
        steps = column(0, 4, self.file, self.scale, self.analyse)
        heading = text_label("Your category", "heading")
        heading.setWordWrap(False)
        own = row(0, 6, heading, None, self.agree_button, self.category)
        quality = column(0, 4, self.adequacy, self.indicators, row(0, 0, self.preparation, None))
        self._body = column(0, 14, steps, column(0, 3, own, self.meaning), quality)
        stack(self, column(10, 10, head, self._body, None))
        for signal in (case.changed, analyst.changed):
            signal.connect(self.refresh)
        case.stored.connect(session.notifier.message)
        editor.changed.connect(partial(self._count_steps, 0))
        self._file_selection.current_changed.connect(partial(self._count_steps, 0))
        self.refresh()

    def refresh(self) -> None:
        result, writable = self._case.result, self._session.access.writable
        case, given = (result.case, result.cytology) if result else (None, Cytology())
        suggested = result.screening.category if result else None
        for category, each in self.categories.items():
            each.setChecked(category == given.category)
        for method, each in self.methods.items():
            each.setChecked(method == given.preparation)
        for each in (*self.categories.values(), *self.methods.values()):
            each.setEnabled(writable and result is not None)
        self.agree.setEnabled(writable and suggested not in (None, given.category))
        self.undo.setEnabled(writable and case is not None)
        self.remaining.setEnabled(writable and bool(result and self._waiting()))
        self._body.setVisible(result is not None)
        self.title.setText(
            result.screening.headline if result else " " if self._case.entries() else "No case"
        )
        tint(self.title, ink(_STYLES.get(suggested, SEVERE)))
        say(self.renewal, self._renewal(result) if result and result.outdated else None)
        say(self.reason, result.screening.reason if result else None)
        say(self.notes, "\n".join(result.screening.notes) if result else None)
        step = "Look at the most telling cells (N goes through them), then give your category."
        say(self.next_step, step if result and result.screening.gallery and not given.category else None)
        say(self.name, None)
        if result:
            self._show_result(result)

    def offers_case(self) -> bool:
        """Whether the image is one of several fields that are still to be made a case."""
        current = self._file_selection.current
        return bool(current and current.case is None) and len(self._unfiled()) > 1

    def _renewal(self, result: CaseResult) -> str:
        images = counted(len(result.outdated), "image")
        if all(map(self._analyst.is_awaited, result.outdated)):
            return f"The model has changed, so the case is being analysed again: {images} to go."
        return f"The model has changed. Analyse {images} again for its suggestion on the whole case."

    def _show_result(self, result: CaseResult) -> None:
        found, given, writable = result.screening, result.cytology, self._session.access.writable
        alone = "This image has no case, so it is screened alone."
        images = counted(len(result.entries), "image")
        say(self.name, f"Case {result.case.accession} · {images}" if result.case else alone)
        self.file.setText(f"Make a case of {counted(len(self._unfiled()), 'image')}…")
        self.file.setVisible(writable and result.case is None)
        self.scale.setVisible(writable and self._lacks_scale() and not self.offers_case())
        self.analyse.setText(f"Analyse {counted(len(self._waiting()), 'image')}")
        self.analyse.setVisible(self.remaining.isEnabled())
        self.agree_button.setText(f"Give {found.category}")
        self.agree_button.setVisible(self.agree.isEnabled() and not given.category)
        self.category.setText(given.category or "Not given")
        stated = f"The report states: {CATEGORIES.get(given.category or '')}."
        self.meaning.setText(
            stated if given.category else "The report states your category, and not Evidia's."
        )
        self.adequacy.setText(f"Adequacy: {found.adequacy}")
        say(self.indicators, "\n\n".join(found.assessment.sentences) if found.assessment else None)
        method = given.preparation.wording if given.preparation else "not given"
        self.preparation.setText(f"Preparation: {method}{f', {given.area:g} mm²' if given.area else ''}")

    def _make_actions(self) -> None:
        def choice(text: str, key: str, tip: str, **change: object) -> QAction:
            made = action(self, text, partial(self._give, change), key, tip=tip)
            made.setCheckable(True)
            return made

        self.categories = {
            name: choice(name, _KEYS.get(name, ""), words[0].upper() + words[1:], category=name)
            for name, words in CATEGORIES.items()
        } | {None: choice("Not given", "", "", category=None)}
        self.methods = {
            each: choice(each.wording + ("" if each.area else "…"), "", "", preparation=each)
            for each in Method
        } | {None: choice("Not given", "", "", preparation=None)}
        self._categories = fill(QMenu("Your &category", self), self.categories.values())
        self._methods = fill(QMenu("&Preparation", self), self.methods.values())
        self.agree = action(self, "Give the suggested category", self._agree, ["Ctrl+Return", "Ctrl+Enter"])
        self.remaining = action(self, "Analyse the case's remaining images", self._screen, "Ctrl+Alt+C")
        self.undo = action(self, "Undo the case's category or preparation", self._undo, "Ctrl+Alt+Z")
        self._editors_undo = next(a for a in self._editor.edit_actions if a and a.shortcut() == _UNDO)
        entries = [
            self.remaining,
            None,
            self.agree,
            self._categories.menuAction(),
            self._methods.menuAction(),
        ]
        self.menu = fill(QMenu("&Case", self), [*entries, self.undo])

    def _agree(self) -> None:
        if result := self._case.result:
            self._give({"category": result.screening.category})

    def _give(self, change: dict[str, object]) -> None:
        result, method = self._case.result, change.get("preparation")
        self.refresh()  # A check mark shows only what is stored.
        if result is None:
            return
        if result.case is None:
            self._session.notifier.message.emit("That is said of a case. Make the case first.")
            self._file()
            return
        if isinstance(method, Method) and not method.area:
            question = "Its area in mm², for an estimate of its cells. Cancel if you do not know it."
            start = result.cytology.area or LEAST_AREA
            area, known = QInputDialog.getDouble(
                self, method.wording, question, start, LEAST_AREA, MOST_AREA, 0
            )
            change = change | ({"area": area} if known else {})
        if any(getattr(result.cytology, name) != value for name, value in change.items()):
            self._case.change(**change)
            self._count_steps(self._steps + 1)

    def _undo(self) -> None:
        self._case.undo()
        self._count_steps(max(0, self._steps - 1))

    def _count_steps(self, steps: int) -> None:
        """Ctrl+Z takes back what was done last, be it to the case or to the image."""
        self._steps = steps
        self._editors_undo.setShortcuts([] if steps else [_UNDO])
        self.undo.setShortcuts([_UNDO, _ALWAYS_UNDO] if steps else [_ALWAYS_UNDO])

    def _waiting(self) -> list[ImageEntry]:
        """The case's images that have no current result, and none on its way."""
        result = self._case.result
        if result is None:
            return []
        missing = (result.entries[at] for at in result.screening.missing)
        wanted = {each.id: each for each in (*missing, *result.outdated)}
        return [each for each in wanted.values() if not self._analyst.is_awaited(each)]

    def _lacks_scale(self) -> bool:
        """Whether the pixel size of any of the case's images is unknown or looks wrong."""
        result = self._case.result
        doubted = (
            result and result.screening.tally and ScaleTrust.IMPLAUSIBLE in result.screening.tally.caveats
        )
        return bool(doubted) or not all(each.mpp for each in self._case.entries())

    def _unfiled(self) -> list[int]:
        """The current image and, if it is a photograph, the others of its folder that have no case."""
        current = self._file_selection.current
        if current is None or not is_field(current.entry):
            return [current.entry.id] if current else []
        entries = (each.entry for each in self._file_selection.listings.values() if each.case is None)
        return [
            each.id for each in entries if each.path.parent == current.entry.path.parent and is_field(each)
        ]

    def _file(self) -> None:
        self._images.edit_case(None, self._unfiled())

    def _screen(self) -> None:
        slides = [each for each in self._waiting() if not (each.mpp or is_field(each))]
        if not slides or self._editor.scale_dialog_for(slides):
            self._analyst.analyse_all(self._waiting())
