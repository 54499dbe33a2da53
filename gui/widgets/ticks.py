from gui.theme import TickDelegate  # noqa
