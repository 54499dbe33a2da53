from engine.tables.names import words  # noqa
