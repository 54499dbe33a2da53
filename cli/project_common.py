from cli.options import Author, ProjectFolder, opened  # noqa
