"""The eraser: the brush with Alt held, for desktops that keep Alt-drag to themselves."""

from gui.viewer.tools.brush import BrushTool


class EraserTool(BrushTool):
    erases = True
