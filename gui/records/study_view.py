"""A comparison's figures, as they come in."""

from pathlib import Path

from PySide6.QtCore import QSize, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QHeaderView, QPushButton, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from engine.learning.comparison import signed
from engine.records.study import Score, Study
from gui.widgets.labels import text_label

_HINT = "Press Compare to run SupCon-MLP and eight other methods on the same folds of this table."
_KEY = "Brackets hold 95% intervals. A difference is in points of balanced accuracy, from SupCon-MLP."


class StudyView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._folder = Path()
        self._scenarios: dict[str, QTreeWidgetItem] = {}
        self.tree = QTreeWidget()
        self.tree.setAlternatingRowColors(True)
        self.tree.setRootIsDecorated(False)
        self.tree.setIndentation(10)
        self.tree.setHeaderLabels(["Method", "Accuracy", "Balanced", "Difference", "AUC"])
        self.tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.verdict = text_label(_HINT)
        self.figures = QPushButton("Show the tables and figures")
        self.figures.setEnabled(False)
        self.figures.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._folder)))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        for widget in (self.tree, text_label(_KEY, "muted"), self.verdict, self.figures):
            layout.addWidget(widget)

    def begin(self, folder: Path) -> None:
        self._folder, self._scenarios = folder, {}
        self.tree.clear()
        self.figures.setEnabled(False)
        self.verdict.setText("Comparing. You can go on working meanwhile.")

    def add(self, score: Score) -> None:
        if score.scenario not in self._scenarios:
            title = f"With {score.scenario} ({score.training_rows:,} training rows)"
            self._scenarios[score.scenario] = group = QTreeWidgetItem(self.tree, [title])
            font = self.font()
            font.setBold(True)
            group.setFont(0, font)
            group.setFirstColumnSpanned(True)
            group.setExpanded(True)
        figures = score.figures
        texts = [
            score.method,
            figures.accuracy.percent(),
            figures.balanced_accuracy.percent(),
            signed(score.balanced_accuracy_difference),
            f"{figures.auc.value:.3f}" if figures.auc else "",
        ]
        item = QTreeWidgetItem(self._scenarios[score.scenario], texts)
        metrics = self.fontMetrics()
        item.setSizeHint(0, QSize(metrics.horizontalAdvance(score.method) + 14, metrics.height() + 6))

    def finish(self, study: Study) -> None:
        sweep = ", ".join(f"{point.alpha:g}: {point.figures.accuracy.value:.1%}" for point in study.sweep)
        self.verdict.setText("\n".join([*study.winners(), f"Accuracy by α — {sweep}"]))
        self.figures.setEnabled(True)
