from engine.tables.table import Column, Table, level_key  # noqa
