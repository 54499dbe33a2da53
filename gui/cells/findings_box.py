"""A cell's findings, each of which the expert may correct."""

from dataclasses import replace
from functools import partial

import shapely
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QLabel, QVBoxLayout, QWidget

from engine.cells.perceived import MEASURES, Perceived
from engine.cells.verdicts import Verdict
from engine.workflows.cells.reading import Cell, Reading
from engine.workflows.cells.wording import limit_sentence, measured, network_for
from gui.verdicts.draft import Draft
from gui.widgets.actions import action, literal
from gui.widgets.keys import key_button
from gui.widgets.labels import plain_tip, say, text_label
from gui.widgets.layout import row

_DRAG = "Drag an outline to correct it; with Shift it moves whole."


class FindingsBox(QWidget):
    """A button for each finding, which flips it. Its keys work while it is in view."""

    edited = Signal(object)  # The new draft.

    def __init__(self, outlines: QAction) -> None:
        super().__init__()
        self._draft = Draft()
        self._shown: tuple[Reading, Verdict] | None = None
        self.rows: list[tuple[QAction, QAbstractButton, QLabel]] = []
        tip = "Only findings that you vouch for, right ones and corrected ones alike, teach their networks."
        self.vouch = action(self, "All are right", self._vouch, "A", tip=tip)
        self.vouch.setCheckable(True)
        self.reset = action(self, "Undo", self._reset, "Ctrl+Z", tip="Back to Evidia's findings and outlines")
        self.addActions([self.vouch, self.reset])
        self.rules, self.hint = text_label(), text_label(role="muted")
        self._grid, layout = QGridLayout(), QVBoxLayout(self)
        self._grid.setVerticalSpacing(2)
        self._grid.setColumnStretch(0, 1)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(text_label("Findings: click one that is wrong", "heading"))
        layout.addLayout(self._grid)
        layout.addWidget(row(0, 4, *map(key_button, (self.vouch, outlines, self.reset)), None))
        layout.addWidget(self.rules)
        layout.addWidget(self.hint)

    def show_findings(self, reading: Reading, cell: Cell, draft: Draft, editable: bool) -> None:
        self._shown, self._draft = (reading, cell.verdict), draft
        features, found, now = reading.judge.knowledge.schema.features, self._found(), self._now()
        perceived = _remeasured(cell, draft, reading.mpp)
        while len(self.rows) < len(features):
            self._add_row(len(self.rows))
        for place, (flip, button, number) in enumerate(self.rows):
            flip.setVisible(place < len(features))
            number.setVisible(place < len(features))
            if place < len(features):
                name = features[place].name
                wordings = {value.name: value.wording for value in features[place].values}
                corrected, font = now[name] != found[name], button.font()
                flip.setText(literal(wordings[now[name]]) + (" (corrected)" if corrected else ""))
                flip.setEnabled(editable)
                font.setBold(corrected)
                button.setFont(font)
                network = network_for(reading.model.card, found[name])
                limit = limit_sentence(reading.model.card, network)
                number.setText(measured(perceived, network.measure))
                tip = f"The outline's {MEASURES[network.measure].wording}. {limit}"
                number.setToolTip(plain_tip(tip))
        drawn = bool(draft.nucleus or draft.cytoplasm)
        self.vouch.setChecked(bool(draft.findings))
        self.vouch.setText("All are right" if now == found else "Checked")
        self.vouch.setEnabled(editable and now == found)
        self.reset.setEnabled(editable and (drawn or now != found))
        supposed = reading.judge.supposing(cell.verdict, list(now.values())) if now != found else None
        say(
            self.rules,
            f"From your findings the rules conclude {supposed.rr or 'nothing'}." if supposed else "",
        )
        say(
            self.hint,
            "The areas and the ratio are those of your outlines." if drawn else _DRAG if editable else "",
        )

    def _found(self) -> dict[str, str]:
        assert self._shown and self._shown[1].reasoning
        features = self._shown[0].judge.knowledge.schema.features
        return dict(zip((each.name for each in features), self._shown[1].reasoning.case.names, strict=True))

    def _now(self) -> dict[str, str]:
        """The findings as corrected, less any that were given under other rules and are unknown to these."""
        assert self._shown
        given, found = self._draft.findings, self._found()
        return {
            each.name: next((v.name for v in each.values if v.name == given.get(each.name)), found[each.name])
            for each in self._shown[0].judge.knowledge.schema.features
        }

    def _add_row(self, place: int) -> None:
        flip = action(
            self, "Correct this finding", partial(self._flip, place), f"Alt+{place + 1}" if place < 9 else ""
        )
        button, number = key_button(flip, flat=True), QLabel()
        self.addAction(flip)
        self._grid.addWidget(button, place, 0)
        self._grid.addWidget(number, place, 1)
        self.rows.append((flip, button, number))

    def _flip(self, place: int) -> None:
        assert self._shown
        feature, now = self._shown[0].judge.knowledge.schema.features[place], self._now()
        values = [value.name for value in feature.values]
        now[feature.name] = values[(values.index(now[feature.name]) + 1) % len(values)]
        self.edited.emit(replace(self._draft, findings=now))

    def _vouch(self) -> None:
        self.edited.emit(replace(self._draft, findings={} if self._draft.findings else self._found()))

    def _reset(self) -> None:
        self.edited.emit(replace(self._draft, findings={}, nucleus=(), cytoplasm=()))


def _remeasured(cell: Cell, draft: Draft, mpp: float) -> Perceived:
    perceived = cell.verdict.cell
    if not (draft.nucleus or draft.cytoplasm):
        return perceived
    rings = draft.nucleus or cell.nucleus, draft.cytoplasm or cell.cytoplasm
    nucleus, whole = (shapely.Polygon(ring).area * mpp**2 for ring in rings)
    whole = max(whole, nucleus)
    areas = {"nucleus_area": nucleus, "cell_area": whole, "nc_ratio": nucleus / whole}
    return replace(perceived, measurements={**perceived.measurements, **areas})
