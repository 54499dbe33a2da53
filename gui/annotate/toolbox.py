"""The tools and their actions."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup

from gui.annotate.tool_context import ToolContext
from gui.annotate.tools.brush import BrushTool, EraserTool
from gui.annotate.tools.move import MoveTool
from gui.annotate.tools.points import PointsTool
from gui.annotate.tools.polygon import PolygonTool
from gui.annotate.tools.shapes import EllipseTool, RectangleTool, RulerTool
from gui.annotate.tools.wand import WandTool
from gui.viewer.tool import Tool


class Toolbox(QObject):
    def __init__(self, context: ToolContext, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._group = QActionGroup(self)
        self.wand = WandTool(context)
        move = MoveTool(context)
        self.actions = [
            self._add(
                move, "Move", "M", "cursor-move", "Drag to pan, click to select, Shift-drag to select many."
            ),
            self._add(
                RectangleTool(context), "Rectangle", "R", "vector-rectangle", "Drag; Shift makes a square."
            ),
            self._add(EllipseTool(context), "Ellipse", "O", "vector-ellipse", "Drag; Shift makes a circle."),
            self._add(
                PolygonTool(context),
                "Polygon",
                "P",
                "vector-polygon",
                "Click or drag; Enter ends, Esc cancels.",
            ),
            self._add(
                BrushTool(context), "Brush", "B", "brush", "Drag to paint; Alt erases; [ and ] set the size."
            ),
            self._add(
                EraserTool(context), "Eraser", "E", "eraser", "Drag over the selection, or over anything."
            ),
            self._add(
                self.wand, "Wand", "W", "auto-fix", "Drag over whole superpixels; Alt or Ctrl subtracts."
            ),
            self._add(
                PointsTool(context),
                "Points",
                ".",
                "dots-hexagon",
                "Click to count; Alt or Ctrl removes a point.",
            ),
            self._add(
                RulerTool(context), "Ruler", "L", "ruler", "Drag to measure; Shift keeps it level or upright."
            ),
        ]
        self.actions[0].setChecked(True)
        context.viewer.set_tool(move)
        context.store.state_changed.connect(self.enable)
        self.enable()

    def enable(self) -> None:
        store = self._context.store
        for drawing in self.actions[1:]:
            usable = drawing.data() is not self.wand or self.wand.segmenter is not None
            drawing.setEnabled(usable and store.is_writable and store.document is not None)
        # With no image the choice stands, for the next one.
        if store.document is not None and not self._group.checkedAction().isEnabled():
            self.actions[0].setChecked(True)
            self._context.viewer.set_tool(self.actions[0].data())

    def _add(self, tool: Tool, text: str, key: str, symbol: str, tip: str) -> QAction:
        made = self._context.action(text, partial(self._choose, tool, tip), [key], symbol, tip)
        made.setCheckable(True)
        made.setData(tool)
        return self._group.addAction(made)

    def _choose(self, tool: Tool, tip: str) -> None:
        viewer = self._context.viewer
        if tool is not viewer.controls.tool:
            viewer.set_tool(tool)
        viewer.setFocus()
        self._context.say(tip)
