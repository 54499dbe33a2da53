"""Annotations on disk, with every past version."""

import sqlite3
from collections.abc import Mapping, Sequence

import shapely

from engine.project.annotation import Annotation, AnnotationClass, Edit, Shape
from engine.project.classes import ensure_classes, rename_class, store_class
from engine.project.history import Store
from engine.project.images import image_row
from engine.project.wkb import checked_wkb

# Shapely may hold the GIL for a whole call, so calls are kept short enough for the window not to stutter.
_CHUNK = 500
_COLUMNS = "geometry, shape, label, name, note, colour, locked, origin, uuid"
_SHAPES = {shape.value: shape for shape in Shape}

# An object that was here before returns to its place in the drawing order.
_INSERT = f"""
INSERT INTO annotation ({_COLUMNS}, image_id, added_by, position)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, coalesce(
    (SELECT position FROM annotation WHERE image_id = ?10 AND uuid = ?9 LIMIT 1),
    (SELECT max(id) + 1 FROM annotation),
    1
))
"""
_END = """
UPDATE annotation INDEXED BY annotation_uuid SET removed_by = ?
WHERE image_id = ? AND uuid = ? AND removed_by IS NULL
"""
_LAST_EDIT = """
SELECT id, description FROM history AS edit
WHERE image_id = ? AND subject = 'annotations' AND undoes IS NULL
AND NOT EXISTS (SELECT 1 FROM history WHERE undoes = edit.id)
ORDER BY id DESC LIMIT 1
"""


class Annotations(Store):
    def load(self, image_id: int) -> list[Annotation]:
        """An image's current annotations, in the order first drawn."""
        with self._database.read() as connection:
            return _select(connection, "image_id = ? AND removed_by IS NULL", image_id)

    def counts(self) -> dict[int, int]:
        """The number of annotations by image id, for the images that have any."""
        rows = self._database.rows(
            "SELECT id, (SELECT count(*) FROM annotation INDEXED BY annotation_current"
            " WHERE image_id = image.id AND removed_by IS NULL) AS n FROM image WHERE NOT removed"
        )
        return {row["id"]: row["n"] for row in rows if row["n"]}

    def apply(
        self,
        image_id: int,
        edit: Edit,
        classes: Sequence[AnnotationClass] = (),
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        """Save an edit whole, or not at all. With it, classes are `renamed`, then added or recoloured."""
        if not (edit.added or edit.removed):
            return
        geometries = _wkb(edit.added)
        with self._database.write() as connection:
            for old, new in (renamed or {}).items():
                rename_class(connection, old, new)
            for annotation_class in classes:
                store_class(connection, annotation_class)
            self._write(connection, image_id, edit, geometries)

    def undo(self, image_id: int) -> Edit | None:
        """Take back the last edit and return it. Each call goes one further back."""
        with self._database.write() as connection:
            row = connection.execute(_LAST_EDIT, (image_id,)).fetchone()
            if row is None:
                return None
            edit = _edit(connection, row)
            back = edit.reversed(f"Undo: {edit.description}")
            self._write(connection, image_id, back, _wkb(back.added), undoes=row["id"])
            return edit

    def _write(
        self,
        connection: sqlite3.Connection,
        image_id: int,
        edit: Edit,
        geometries: list[bytes],
        undoes: int | None = None,
    ) -> None:
        image_row(connection, image_id)
        step = self._history.record(
            connection, "annotations", edit.description, image_id=image_id, undoes=undoes
        )
        ensure_classes(connection, (each.label for each in edit.added))
        # Added ids are ended too, so that repeating an edit cannot double an object.
        ended = dict.fromkeys(each.id for each in (*edit.removed, *edit.added))
        connection.executemany(_END, ((step, image_id, each) for each in ended))
        connection.executemany(
            _INSERT,
            (
                (wkb, a.shape, a.label, a.name, a.note, a.colour, a.locked, a.origin, a.id, image_id, step)
                for wkb, a in zip(geometries, edit.added, strict=True)
            ),
        )


def _wkb(annotations: Sequence[Annotation]) -> list[bytes]:
    encoded: list[bytes] = []
    for start in range(0, len(annotations), _CHUNK):
        chunk = [each.geometry for each in annotations[start : start + _CHUNK]]
        encoded.extend(shapely.to_wkb(chunk, output_dimension=2, byte_order=1))
    return encoded


def _select(connection: sqlite3.Connection, where: str, value: int) -> list[Annotation]:
    cursor = connection.cursor()
    cursor.row_factory = None  # Tuples unpack faster than rows.
    cursor.execute(f"SELECT {_COLUMNS} FROM annotation WHERE {where} ORDER BY position", (value,))
    annotations: list[Annotation] = []
    while rows := cursor.fetchmany(_CHUNK):
        geometries = shapely.from_wkb([checked_wkb(row[0]) for row in rows])
        for geometry, row in zip(geometries, rows, strict=True):
            _, shape, label, name, note, colour, locked, origin, uuid = row
            annotations.append(
                Annotation(geometry, _SHAPES[shape], label, name, note, colour, bool(locked), origin, uuid)
            )
    return annotations


def _edit(connection: sqlite3.Connection, step: sqlite3.Row) -> Edit:
    return Edit(
        step["description"],
        removed=tuple(_select(connection, "removed_by = ?", step["id"])),
        added=tuple(_select(connection, "added_by = ?", step["id"])),
    )
