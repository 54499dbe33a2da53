from gui.project.catalogue import FileSelection  # noqa
