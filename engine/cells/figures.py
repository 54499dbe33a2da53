from engine.cells.card import SetFigures, Trial  # noqa
