from gui.widgets.labels import show_problem  # noqa
