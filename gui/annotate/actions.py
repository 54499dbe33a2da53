from gui.widgets.actions import confine  # noqa
