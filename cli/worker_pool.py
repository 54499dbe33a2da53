from cli.options import SchedulerOption, WorkersOption, worker_pool  # noqa
