"""A project: a folder with one SQLite file that holds cases, images, annotations and results."""
