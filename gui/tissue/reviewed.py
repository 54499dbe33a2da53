"""The experts' verdicts on the image in view. On a slide, that on the tile in the middle of the view."""

from collections import Counter
from functools import partial

import shapely

from engine.box import Box
from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry
from engine.words import counted
from engine.workflows.review.standing import Standing, standings
from gui.project.desk import Desk
from gui.review.expert_box import ExpertBox
from gui.tissue.shown import Shown
from gui.widgets.actions import action, button


class Reviewed(ExpertBox):
    def __init__(self, desk: Desk, shown: Shown) -> None:
        super().__init__()
        self._desk, self._shown, self._viewer = desk, shown, shown.stage.viewer
        self._tiles: list[tuple[Box, Standing]] = []
        self._tree = shapely.STRtree([])
        self._at: int | None = None
        self._tally = ""
        self.next = action(self, "Next reviewed tile", self._step, "Ctrl+Shift+E")
        self._button = button(self.next)
        self.stack.addWidget(self._button)
        shown.loaded.connect(self._read)
        shown.stage.left.connect(lambda: self._take(None, {}))
        self._viewer.view_changed.connect(self._follow)
        self._take(None, {})

    def _read(self) -> None:
        if entry := self._shown.entry:
            self._desk.read(partial(standings, entry=entry), partial(self._take, entry))

    def _take(self, entry: ImageEntry | None, found: dict[Anchor, Standing]) -> None:
        now = self._shown.entry
        if entry and not (now and now.id == entry.id):
            return
        self._tiles = [(anchor.box, found[anchor]) for anchor in sorted(found, key=lambda a: (a.y, a.x))]
        self._tree = shapely.STRtree([shapely.box(b.x, b.y, b.right, b.bottom) for b, _ in self._tiles])
        tiled = entry is not None and any(box != entry.info.bounds for box, _ in self._tiles)
        labels = Counter(each.label or "not settled" for each in found.values()).most_common()
        tally = ", ".join(f"{count:,} {label}" for label, count in labels)
        self._tally = f"Experts reviewed {counted(len(found), 'tile')}: {tally}." * tiled
        self._button.setVisible(tiled)
        self.next.setEnabled(tiled)
        self._show(self._in_view())

    def _in_view(self) -> int | None:
        if not self._tally:
            return 0 if self._tiles else None
        camera = self._viewer.camera
        under = self._tree.query(shapely.Point(camera.x, camera.y)).tolist()
        # From afar, the middle of the view points at no tile in particular.
        near = [at for at in under if camera.zoom_to_fit(self._tiles[at][0]) <= 3 * camera.zoom]
        return min(near, key=self._off_centre, default=None)

    def _off_centre(self, at: int) -> float:
        """Tiles of two analyses may overlap."""
        box, camera = self._tiles[at][0], self._viewer.camera
        return abs(box.x + box.width / 2 - camera.x) + abs(box.y + box.height / 2 - camera.y)

    def _follow(self) -> None:
        if self._tally and (at := self._in_view()) != self._at:
            self._show(at)

    def _show(self, at: int | None) -> None:
        self._at = at
        standing = None if at is None else self._tiles[at][1]
        self.show_standing(standing, " on the middle tile" * bool(self._tally), self._tally)

    def _step(self) -> None:
        at = 0 if self._at is None else (self._at + 1) % len(self._tiles)
        self._viewer.show_box(self._tiles[at][0])
        self._show(at)
