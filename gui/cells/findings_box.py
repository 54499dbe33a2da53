"""A cell's findings for the expert to correct, measured anew if its outlines are redrawn."""

from dataclasses import replace

import shapely

from engine.cells.perceived import MEASURES, Perceived
from engine.workflows.cells.reading import Cell, Reading
from engine.workflows.cells.wording import limit_sentence, measured, network_for
from gui.verdicts import findings_box
from gui.verdicts.findings_box import ShownFinding
from gui.verdicts.writer import Draft
from gui.widgets.labels import say

_DRAG = "Drag an outline to correct it; with Shift it moves whole."


class FindingsBox(findings_box.FindingsBox):
    def show_findings(self, reading: Reading, cell: Cell, draft: Draft, editable: bool) -> None:
        judge, card, verdict = reading.judge, reading.model.card, cell.verdict
        assert verdict.reasoning
        perceived, rows = _remeasured(cell, draft, reading.mpp), []
        for feature, name in zip(judge.knowledge.schema.features, verdict.reasoning.case.names, strict=True):
            network = network_for(card, name)
            tip = f"The outline's {MEASURES[network.measure].wording}. {limit_sentence(card, network)}"
            rows.append(ShownFinding(feature, name, measured(perceived, network.measure), tip))
        self.show_rows(rows, lambda findings: judge.supposing(verdict, findings).rr, draft, editable)
        drawn = draft.nucleus or draft.cytoplasm
        say(
            self.hint,
            "The areas and the ratio are those of your outlines." if drawn else _DRAG if editable else "",
        )


def _remeasured(cell: Cell, draft: Draft, mpp: float) -> Perceived:
    perceived = cell.verdict.cell
    if not (draft.nucleus or draft.cytoplasm):
        return perceived
    rings = draft.nucleus or cell.nucleus, draft.cytoplasm or cell.cytoplasm
    nucleus, whole = (shapely.Polygon(ring).area * mpp**2 for ring in rings)
    whole = max(whole, nucleus)
    areas = {"nucleus_area": nucleus, "cell_area": whole, "nc_ratio": nucleus / whole}
    return replace(perceived, measurements={**perceived.measurements, **areas})
