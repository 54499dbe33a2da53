"""The overlay picture of one analysed image, and beside it the file of its suspect regions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from engine.box import Box
from engine.imaging.reader import open_image
from engine.project.entries import TileRow
from engine.reports.colours import ATTENTION, EVIDENCE, PROBABILITY, evidence_strength, paint_superpixels
from engine.reports.overlay import Outlines, Panel, save_overlays
from engine.tissue.explanation import Explanation
from engine.workflows.tissue.findings import Finding, Plan
from engine.workflows.tissue.regions import regions_file, save_regions

_SIDE = 1400


def save_picture(
    target: Path,
    image: Path,
    plan: Plan,
    rows: Sequence[TileRow],
    finding: Finding,
    explanation: bytes | None,
) -> None:
    """Draw a single tile with its attention and evidence, or many as a heat map; and the suspect regions."""
    panels: list[Panel | Outlines]
    label = finding.label or plan.classes[0]
    orange = plan.positive or label  # As in the window.
    with open_image(image) as source:
        if plan.tiles == 1 and explanation:
            why, box = Explanation.from_bytes(explanation), rows[0].box
            pixels = source.read(box, (why.labels.shape[1], why.labels.shape[0]))
            strength = evidence_strength(why, plan.classes.index(orange))
            panels = [
                Panel(
                    "Causal attention: where it looked",
                    paint_superpixels(why, ATTENTION(why.attention)),
                    ATTENTION,
                ),
                Panel(
                    f"Evidence against (−) and for (+) {orange}",
                    paint_superpixels(why, EVIDENCE(strength)),
                    EVIDENCE,
                ),
            ]
        else:
            pixels, box = source.thumbnail(_SIDE), source.info.bounds
            panels = [_heat_map(box, pixels.shape[:2], rows, orange)]
    if regions := finding.regions:
        save_regions(regions_file(target), image, plan, regions)
        outlines, scale = [region.outline for region in regions.found], pixels.shape[1] / box.width
        placed = shapely.transform(np.array(outlines, object), lambda xy: (xy - (box.x, box.y)) * scale)
        panels.insert(0, Outlines(regions.sentence().replace(". ", ".\n"), list(placed)))
    verdict = f"{finding.verdict} ({finding.status})"
    title = f"{verdict} · {plan.model} · research use only"
    save_overlays(target, f"SYNTHETIC IMAGE · {title}" if plan.synthetic_image else title, pixels, panels)


def _heat_map(bounds: Box, shape: tuple[int, ...], rows: Sequence[TileRow], name: str) -> Panel:
    colours, scale = np.zeros((*shape, 4), np.uint8), shape[1] / bounds.width
    for row in rows:
        if row.probabilities:
            left, right = (round((x - bounds.x) * scale) for x in (row.box.x, row.box.right))
            top, bottom = (round((y - bounds.y) * scale) for y in (row.box.y, row.box.bottom))
            colours[top:bottom, left:right] = PROBABILITY(row.probabilities[name])
    return Panel(f"Probability of {name}", colours, PROBABILITY)
