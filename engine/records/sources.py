from engine.tables.sources import SheetNeeded  # noqa
