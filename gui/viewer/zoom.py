"""The View menu's ways to zoom."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from gui.viewer.hud import power_at
from gui.viewer.viewer import Viewer
from gui.widgets.actions import action

OBJECTIVES = {2: "Shift+F2", 4: "F2", 10: "F3", 20: "F4", 40: "F5"}


def zoom_actions(viewer: Viewer, say: Callable[[str], object]) -> list[QAction]:
    def magnify(objective: int) -> None:
        if viewer.info and (now := power_at(viewer.camera.zoom, viewer.info, viewer.mpp)):
            viewer.zoom_by(objective / now)
        elif viewer.info:
            say("A magnification needs the pixel size: Image ▸ Set pixel size.")

    fit = action(viewer, "Zoom to fit", viewer.fit, "Ctrl+0", "mdi6.fit-to-screen-outline")
    turret = [action(viewer, f"{power}×", partial(magnify, power), key) for power, key in OBJECTIVES.items()]
    viewer.addActions([fit, *turret])
    menu = QMenu("Magnification", viewer)
    menu.addActions(turret)
    return [fit, menu.menuAction()]
