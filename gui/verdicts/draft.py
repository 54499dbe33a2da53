from gui.verdicts.writer import Draft  # noqa
