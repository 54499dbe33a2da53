from engine.workflows.records.training import with_verdicts  # noqa
