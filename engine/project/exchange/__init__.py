"""Annotations in other programs' formats."""

from engine.project.exchange.exporting import export_annotations
from engine.project.exchange.importing import Imported, import_annotations, read_annotations

__all__ = ["Imported", "export_annotations", "import_annotations", "read_annotations"]
