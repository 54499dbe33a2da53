"""Annotations in other programs' formats. The window starts with these suffixes, and no reader."""

PLAIN_SUFFIXES = (".geojson", ".json", ".xml", ".ndpa", ".annotations")
ANNOTATION_SUFFIXES = (*PLAIN_SUFFIXES, ".gz", ".zip")
LEGEND_SUFFIX = ".legend.json"
