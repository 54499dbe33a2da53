from engine.tables.reader import read_table  # noqa
