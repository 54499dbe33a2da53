"""The right-hand panels: what was counted, and how."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QAction, QActionGroup, QColor
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QMenu, QVBoxLayout, QWidget

from engine.nuclei.scores import HIGHEST_LIMIT, SPOT_NUCLEI
from engine.nuclei.stains import Stain
from engine.words import counted
from gui.nuclei.analyst import Analyst
from gui.nuclei.histogram import Histogram
from gui.nuclei.shown_count import LOWEST_LIMIT, ShownCount
from gui.nuclei.tally import COLOURINGS, GRADE_CLASSES, TYPE_CLASSES, Tally, figure
from gui.widgets.actions import action
from gui.widgets.bars import Bar, Bars
from gui.widgets.labels import say, text_label
from gui.widgets.layout import row

_HINT = (
    "Press K to count the whole image. To count a part, first draw round it: R rectangle, P polygon, B brush."
)
_REST = "The rest of the image is not counted. K counts all of it."
_MARKERS = {"": "Not stated", "Ki-67": "Ki-67", "ER": "ER", "PR": "PR"}
_STAINS = {None: "Recognise it", Stain.HE: "H&E", Stain.HDAB: "H-DAB"}
_STAIN_COLOURS = {True: "Estimate from the image", False: "Standard"}
_COUNTED = {False: "All nuclei", True: "Epithelial nuclei only"}


class ResultPanel(QWidget):
    def __init__(self, shown: ShownCount, analyst: Analyst, buttons: QWidget) -> None:
        super().__init__()
        self._shown, self._analyst = shown, analyst
        self.place, self.title = text_label(role="muted"), text_label(role="title")
        self.figures, self.notes, self.bars = text_label(), text_label(role="warning"), Bars()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for part in (self.place, self.title, self.figures, self.bars, self.notes, buttons):
            layout.addWidget(part)
        for signal in (
            shown.changed,
            shown.spot_found,
            analyst.changed,
            shown.image.editor.selection_changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        shown, entry, tally = self._shown, self._shown.entry, self._shown.tally
        busy = entry is not None and self._analyst.is_analysing(entry)
        notes = [self._analyst.failure(entry) or ""] if entry else []
        title, lines, bars = (
            "Not counted yet",
            ["Press K to count the selected region." if shown.areas else _HINT],
            list[Bar](),
        )
        if entry is None:
            title, lines = "No image", ["Open an H&E or immunostained image to count its nuclei."]
        elif tally and tally.count.plan.refusal:
            title, lines, notes = "Cannot be counted", [], [*notes, tally.count.plan.refusal]
        elif tally and (tally.result.tissue_mm2 or tally.result.complete or len(tally.rows)):
            title, lines, bars = self._describe(tally)
            notes += [] if busy else tally.notes
            lines += [_REST] if shown.scope != shown.areas and not busy else []
        elif busy or not shown.is_read:
            title, lines = "Counting…" if busy else "Reading…", []
        names = [area.name or area.label for area in shown.scope]
        noun = "selected region" if shown.areas else "counted region"
        region = f"In {counted(len(names), noun)} together" if len(names) > 1 else f"In the {noun}"
        region += f" ({names[0]})" if len(names) == 1 and names[0] else ""
        whole = (
            "In the whole image" if tally is None or tally.count.complete else "In the part counted so far"
        )
        say(
            self.place,
            ((region if names else whole) + (", counting…" if busy and bars else "")) if entry else None,
        )
        say(self.title, title)
        say(self.figures, "\n".join(lines))
        say(self.notes, "\n".join(filter(None, notes)))
        self.bars.show_bars(bars)

    def _describe(self, tally: Tally) -> tuple[str, list[str], list[Bar]]:
        result, score, choices, spot = (
            tally.result,
            tally.result.score,
            tally.count.choices,
            self._shown.hot_spot,
        )
        total = counted(result.nuclei, "epithelial nucleus" if choices.epithelial_only else "nucleus")
        lines = (
            [f"{figure(result.density)} per mm², in {figure(result.tissue_mm2)} mm² of tissue"]
            if result.density
            else []
        )
        if score is None:
            return total, lines, _bars(TYPE_CLASSES, tally.counts.values())
        (low, high), (proportion, intensity) = score.interval, score.allred
        scores = [f"{score.positive:,} of {total}; 95% CI {low:.1f}–{high:.1f}%"]
        if choices.marker != "Ki-67":
            scores.append(
                f"H-score {score.h_score:.0f} · Allred {proportion + intensity} ({proportion} + {intensity})"
            )
        if score.total < SPOT_NUCLEI:
            scores.append(f"Hottest spot: needs {SPOT_NUCLEI} nuclei")
        elif score.positive:  # The line keeps its place, so that the histogram does not move under a drag.
            scores.append(
                f"Hottest spot: {f'{spot.score.percent:.1f}% of {spot.score.total} nuclei' if spot else '…'}"
            )
        else:
            scores.append("Hottest spot: none")
        if choices.marker and not choices.epithelial_only:
            scores.append("With stroma and lymphocytes (Shift+A: without)")
        title = f"{choices.marker} {score.percent:.1f}% positive".strip()
        by_type = tally.classes is TYPE_CLASSES
        bars = _bars(TYPE_CLASSES, tally.counts.values()) if by_type else _bars(GRADE_CLASSES, score.grades)
        return title, [*scores, *lines], bars


def _bars(colours: dict[str, str], numbers: Collection[int]) -> list[Bar]:
    shares = [number / max(1, sum(numbers)) for number in numbers]
    return [
        Bar(name.capitalize(), share, f"{number:,} · {share:.0%}", QColor(colour))
        for (name, colour), number, share in zip(colours.items(), numbers, shares, strict=False)
    ]


class Choice(QComboBox):
    """A list of values, with a menu of the same values and an action that goes to the next."""

    def __init__(self, name: str, values: dict, key: str, choose: Callable[[object], object]) -> None:
        super().__init__(minimumContentsLength=8)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setAccessibleName(name)
        self._values, self.menu, self._group = list(values), QMenu(name, self), QActionGroup(self)
        self.addItems(list(values.values()))
        self.activated.connect(lambda at: choose(self._values[at]))
        for value, text in values.items():
            entry = action(self, text.replace("&", "&&"), partial(choose, value))
            entry.setCheckable(True)
            self.menu.addAction(self._group.addAction(entry))
        self.next = action(self, f"{name}: next", self._step, key)
        self.menu.addSeparator()
        self.menu.addAction(self.next)
        self.setToolTip(self.next.toolTip())

    def show_value(self, value: object, offered: Callable[[object], bool] = lambda _: True) -> None:
        if value not in self._values:  # A marker that was named on the command line.
            self._values.append(value)
            self.addItem(str(value))
        self.setCurrentIndex(self._values.index(value))
        for at, entry in enumerate(self._group.actions()):
            entry.setChecked(at == self.currentIndex())
            entry.setEnabled(offered(self._values[at]))
            self.model().item(at).setEnabled(entry.isEnabled())  # type: ignore[attr-defined]

    def allow(self, allowed: bool) -> None:
        for part in (self, self.menu.menuAction(), self.next):
            part.setEnabled(allowed)

    def _step(self) -> None:
        entries, at = self._group.actions(), self.currentIndex() + 1
        next(filter(QAction.isEnabled, entries[at:] + entries[:at])).trigger()


class SettingsPanel(QWidget):
    restained = Signal()  # The count must be made again.

    def __init__(self, shown: ShownCount, is_writable: Callable[[], bool], scale: QWidget) -> None:
        super().__init__()
        self._shown, self._is_writable = shown, is_writable
        self.histogram, self.pixel_size = Histogram(shown), text_label()
        self.colouring = Choice("Colour by", COLOURINGS, "V", lambda key: shown.colour_by(str(key)))
        self.counted = Choice("Count", _COUNTED, "Shift+A", partial(self._choose, "epithelial_only"))
        self.marker = Choice("Marker", _MARKERS, "Shift+K", partial(self._choose, "marker"))
        self.stain = Choice("Stain", _STAINS, "Shift+S", partial(self._choose, "stain"))
        self.colours = Choice(
            "Stain colours", _STAIN_COLOURS, "Shift+V", partial(self._choose, "estimate_stains")
        )
        self.limits = [self._limit_box(grade) for grade in range(3)]
        self._limits_row = row(0, 4, *self.limits)
        self._form = form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        form.addRow("Colour by", self.colouring)
        form.addRow(self.histogram)
        form.addRow("Thresholds", self._limits_row)
        for choice in (self.counted, self.marker, self.stain, self.colours):
            form.addRow(choice.accessibleName(), choice)
        self.pixel_size.setWordWrap(False)
        form.addRow("Pixel size", row(0, 4, self.pixel_size, None, scale))
        shown.changed.connect(self._refresh)
        self._refresh()

    def edit_thresholds(self) -> None:
        self.limits[0].setFocus()
        self.limits[0].selectAll()

    def _limit_box(self, grade: int) -> QDoubleSpinBox:
        def typed(value: float) -> None:
            self._shown.move_threshold(grade, value)
            self._shown.settle_choices()

        box = QDoubleSpinBox(minimum=LOWEST_LIMIT, maximum=HIGHEST_LIMIT, singleStep=0.01)
        box.setKeyboardTracking(False)
        box.setAccessibleName(f"Threshold of {grade + 1}+")
        box.setToolTip(f"A nucleus is {grade + 1}+ from this optical density of DAB upwards (Shift+T)")
        box.valueChanged.connect(typed)
        return box

    def _choose(self, name: str, value: object) -> None:
        if getattr(self._shown.choices, name) != value:
            self._shown.choose(**{name: value})
            self._shown.settle_choices()
            if name in ("stain", "estimate_stains") and self._shown.count:
                self.restained.emit()

    def _refresh(self) -> None:
        entry, tally, choices = self._shown.entry, self._shown.tally, self._shown.choices
        section, graded = tally.count.plan.section if tally else None, bool(tally and tally.is_graded)
        counts = bool(tally and tally.drawn.any())
        if self.parent():  # Shown without a parent, it would be a window.
            self.setVisible(entry is not None)
        for part, shown in (
            (self.colouring, counts),
            (self.histogram, counts),
            (self._limits_row, graded),
            (self.marker, graded),
        ):
            self._form.setRowVisible(part, shown)
        if tally:
            self.colouring.show_value(tally.colouring, lambda key: graded or key not in ("positivity", "dab"))
        self.counted.show_value(choices.epithelial_only)
        self.marker.show_value(choices.marker)
        self.stain.show_value(choices.stain)
        recognised = section and choices.stain is None and f"Recognised: {_STAINS[section.stains.kind]}"
        self.stain.setItemText(0, recognised or _STAINS[None])
        self.colours.show_value(choices.estimate_stains)
        for box, limit in zip(self.limits, choices.limits, strict=True):
            with QSignalBlocker(box):
                box.setValue(limit)
        self.colouring.allow(counts)
        self.counted.allow(self._shown.is_read)
        self.marker.allow(graded)
        for choice in (self.stain, self.colours):
            choice.allow(self._shown.is_read and self._is_writable())
        estimate = (
            f"about {section.mpp:.2g} µm (estimate)" if section and section.mpp_estimated else "unknown"
        )
        self.pixel_size.setText(f"{entry.mpp:.4g} µm" if entry and entry.mpp else estimate)
