"""A candidate: how it compares with the active model, and what speaks against it."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from engine.words import few
from engine.workflows.retraining.candidates import Candidate
from engine.workflows.retraining.comparison import Comparison
from gui.retrain.figures import Figures
from gui.widgets.labels import say, text_label

_MOST_IN_MATRIX = 4
MOST_NOTES = 6


class CandidateView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.headline, self.origin = text_label(role="title"), text_label(role="muted")
        self.sentence, self.warnings = text_label(), text_label(role="warning")
        self.warnings.setFont(text_label(role="heading").font())
        self.figures, self.method = Figures(), text_label(role="muted")
        self._matrices = QLabel()
        self._matrices.setTextFormat(Qt.TextFormat.RichText)
        self._matrices.setMinimumWidth(1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(8)
        parts = self.headline, self.origin, self.warnings, self.sentence, self.figures, self._matrices
        for part in (*parts, self.method):
            layout.addWidget(part)

    def show_candidate(self, candidate: Candidate, reservations: list[str]) -> None:
        comparison, made = candidate.comparison, candidate.made.astimezone()
        self.headline.setText(comparison.headline() if comparison else "The candidate is untested")
        self.origin.setText(f"Retrained on {candidate.verdicts:,} verdicts, {made:%Y-%m-%d %H:%M}")
        say(self.warnings, "\n".join(f"⚠ {each}" for each in (*candidate.warnings(), *reservations)))
        say(self.sentence, " ".join([*([comparison.sentence()] if comparison else []), *candidate.changes]))
        self.figures.setVisible(comparison is not None)
        self.figures.show_rows(comparison.rows() if comparison else [])
        say(self._matrices, _matrices(comparison) if comparison else None)
        say(
            self.method,
            "\n".join([*([comparison.method()] if comparison else []), *few(candidate.notes, MOST_NOTES)]),
        )


def _matrices(comparison: Comparison) -> str:
    """Both models' calls, side by side, for each class that the experts gave."""
    classes = [escape(name) for name in comparison.classes]
    if len(classes) > _MOST_IN_MATRIX:
        return ""
    span, gap = len(classes), "<td width=20></td>"
    calls = "".join(f"<td align=center>{name}</td>" for name in classes)
    rows = [
        "<td></td>"
        + gap.join(f"<th colspan={span}>The {who} says</th>" for who in ("active model", "candidate")),
        f"<th align=left>The experts say</th>{calls}{gap}{calls}",
    ]
    for label, name in enumerate(classes):
        sides = (_counts(side.confusion[label]) for side in (comparison.active, comparison.candidate))
        rows.append(f"<td>{name}</td>{gap.join(sides)}")
    return f"<table cellspacing=2 cellpadding=4>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _counts(counts: list[int]) -> str:
    """Shaded as on a model's card."""
    return "".join(
        "<td align=center style='color:#1d2026; "
        f"background:hsl(205,70%,{97 - 30 * n / max(1, sum(counts)):.0f}%)'>{n:,}</td>"
        for n in counts
    )
