from engine.workflows.core.own_results import picture_name  # noqa
