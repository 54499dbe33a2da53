"""A tile in a round of review, with findings to correct, and the model's attention and evidence on a key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from engine.box import Box
from engine.project.entries import ImageEntry, Run, TileRow
from engine.project.project import Project
from engine.reports.colours import ATTENTION, EVIDENCE, Ramp, evidence_strength, paint_superpixels
from engine.tissue.explanation import Explanation
from engine.tissue.opinion import Opinion, opinion_of
from engine.workflows.core.review import Item
from engine.workflows.tissue.findings import Plan
from engine.workflows.tissue.runs import judged_tiles, run_of
from gui.theme import finding_colour
from gui.tissue.layer_panel import paint_legend
from gui.verdicts.findings_box import FindingsBox, ShownFinding
from gui.verdicts.item_canvas import ItemPicture, read_picture
from gui.verdicts.item_view import FILES_KEPT, ImageItemView, ItemReader, ShownItem
from gui.widgets.keys import key_button
from gui.widgets.labels import say, text_label
from gui.widgets.layout import column, row
from gui.widgets.pixels import to_image


@dataclass(frozen=True)
class TileContent:
    picture: ItemPicture
    positive: str | None = None
    subject: str = ""  # The class that the evidence is for or against.
    maps: Mapping[str, QImage] = field(default_factory=dict)
    opinion: Opinion | None = None


class TileReader(ItemReader):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._tiles = lru_cache(FILES_KEPT)(self._read_tiles)

    def read(self, entry: ImageEntry, item: Item) -> TileContent:
        box = item.place if isinstance(item.place, Box) else item.anchor.box
        picture, found = read_picture(entry, box), self._tiles(entry).get(box)
        if found is None:
            return TileContent(picture)
        run, tile = found
        plan, maps = Plan.of(run), {}
        subject = plan.positive or max(tile.probabilities, key=tile.probabilities.__getitem__)
        if kept := self.project.runs.explanation(run.id, tile.index):
            why = Explanation.from_bytes(kept)
            strength = evidence_strength(why, plan.classes.index(subject))
            colours = {"attention": ATTENTION(why.attention), "evidence": EVIDENCE(strength)}
            maps = {name: to_image(paint_superpixels(why, table)) for name, table in colours.items()}
        return TileContent(picture, plan.positive, subject, maps, opinion_of(tile))

    def _read_tiles(self, entry: ImageEntry) -> dict[Box, tuple[Run, TileRow]]:
        run = run_of(self.project, entry)
        return {tile.box: (run, tile) for tile in judged_tiles(self.project, run)} if run else {}


class TissueItemView(ImageItemView):
    reader = TileReader

    def __init__(self) -> None:
        self.sentence, self.findings = text_label(), FindingsBox()
        super().__init__(self.sentence)
        self.findings.edited.connect(self.edited)
        self._tile: TileContent | None = None  # None while its maps must stay hidden.
        self._legend = _Legend()
        self.maps = {
            "attention": self.switch("Attention", "C", "Where the model looked"),
            "evidence": self.switch("Evidence", "V", "What spoke for the class, and what against"),
        }
        for name, switch in self.maps.items():
            switch.triggered.connect(lambda *_, name=name: self._switched(name))
        self._switches = column(0, 4, row(0, 4, *map(key_button, self.maps.values()), None), self._legend)
        self.side = column(0, 12, self.opinion, self.findings, self._switches)

    def show_item(self, shown: ShownItem, content: TileContent | None) -> None:
        self.canvas.show_content(content.picture if content else None)
        positive, said = content.positive if content else None, shown.item.said
        classes = said.probabilities if said and positive else ()
        self.opinion.show_opinion(shown, {name: finding_colour(name, positive) for name in classes})
        self._tile = content if content and content.maps and not shown.hidden else None
        self._show_map()
        opinion = content.opinion if content and not shown.hidden else None
        say(self.sentence, opinion.sentence if opinion else None)
        self.findings.setVisible(bool(opinion and opinion.findings))
        if opinion and opinion.findings:
            rows = [
                ShownFinding(each.feature, each.name, each.number, f"{each.text}.")
                for each in opinion.findings
            ]
            self.findings.show_rows(rows, opinion.supposing, shown.draft, shown.editable)

    def _switched(self, name: str) -> None:
        for other, switch in self.maps.items():
            switch.setChecked(switch.isChecked() and other == name)
        self._show_map()

    def _show_map(self) -> None:
        tile = self._tile
        chosen = next((name for name, switch in self.maps.items() if switch.isChecked() and tile), None)
        for switch in self.maps.values():
            switch.setVisible(tile is not None)
        self._switches.setVisible(tile is not None)
        self.canvas.show_map(tile.maps[chosen] if tile and chosen else None)
        self._legend.setVisible(chosen is not None)
        if chosen == "attention":
            self._legend.show_ramp(ATTENTION, "passed over", "looked at")
        elif tile:
            self._legend.show_ramp(EVIDENCE, "against", f"for {tile.subject}")


class _Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._ramp, self._captions = ATTENTION, ("", "")
        self.setFixedHeight(self.fontMetrics().height() + 10)

    def show_ramp(self, ramp: Ramp, low: str, high: str) -> None:
        self._ramp, self._captions = ramp, (low, high)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(self.palette().placeholderText().color())
            paint_legend(painter, self.rect(), self._ramp, self._captions)
