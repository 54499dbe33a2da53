from engine.project.cases import read_date  # noqa
