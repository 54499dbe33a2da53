"""The cell engine's settings in the Models workspace."""

from gui.models.train_view import TrainView
from gui.project.desk import Desk


class CellsTrainView(TrainView):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, "")
