"""`evidia project region` and `tiles`: an image's pixels, for other programs."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated

import shapely
import typer

from cli.options import ProjectFolder, opened
from cli.output import JsonFlag, ReplaceFlag, close_batch, running, show
from cli.project.annotations import ImageName
from engine.errors import EvidiaError
from engine.imaging.tiling import area_of
from engine.outputs import guarded
from engine.project.exchange.tiles import SIDES, TileSettings, downsample_for, export_tiles, tile_sources
from engine.workflows.core.stored_runs import named_region

Resolution = Annotated[
    float | None,
    typer.Option("--mpp", metavar="UM", help="The pixel size to write. Default: the image's own."),
]


def region(
    folder: ProjectFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="It ends in .png or .ome.tif.")],
    image: ImageName,
    within: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The box around the annotations of this class or name."),
    ] = None,
    box: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="X Y WIDTH HEIGHT", help="A box in the image's pixels."),
    ] = None,
    mpp: Resolution = None,
    downsample: Annotated[float | None, typer.Option(metavar="N", help="Shrink it N times.")] = None,
    marks: Annotated[bool, typer.Option("--marks", help="Include the annotations and a scale bar.")] = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write an image, or a region of it, with its pixel size and without its label or other metadata.

    JSON keys: path, image, x, y, width, height, downsample, mpp, notes.
    """
    from engine.reports.region import Region, check_export, export_region

    if (within and box) or None not in (mpp, downsample):
        raise EvidiaError("Give only one of --within and --box, and only one of --mpp and --downsample.")
    if downsample is not None and not 1 <= downsample < math.inf:
        raise EvidiaError(f"--downsample must be 1 or more, not {downsample:g}.")
    if box and min(box[2:]) < 1:
        raise EvidiaError("--box needs a width and a height of 1 or more.")
    with opened(folder, read_only=True) as project:
        entry = project.images.find(image)
        check_export(project, entry, file)
        asked = (
            shapely.box(*box[:2], box[0] + box[2], box[1] + box[3])
            if box
            else named_region(project, entry, within)
        )
        annotations, classes = project.annotations.load(entry.id) if marks else None, project.classes.all()
    area = area_of(entry.info.bounds)
    if asked is not None and not (area := area.intersection(asked)).area:
        raise EvidiaError(
            f"{entry.name}: the region lies outside its {entry.info.width} × {entry.info.height} pixels."
        )
    shrink = (downsample or 1.0) if mpp is None else downsample_for(entry, mpp)
    chosen = dataclasses.replace(Region.around(shapely.get_coordinates(area)), downsample=shrink)
    with (
        running() as job,
        guarded([file], replace, f"region {entry.fingerprint} {area.bounds} {shrink} {marks}"),
    ):
        notes = export_region(job, file, entry, chosen, annotations, classes)
    (width, height), (x, y) = chosen.size, chosen.corner.tolist()
    row = {"path": file, "image": entry.name, "x": x, "y": y, "width": width, "height": height}
    row |= {"downsample": shrink, "mpp": entry.mpp and round(entry.mpp * shrink, 6), "notes": notes}
    show(as_json, row, f"Wrote {file}: {width:,} × {height:,} pixels")
    close_batch(notes)


def tiles(
    folder: ProjectFolder,
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    image: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this image's; it may be repeated.")
    ] = None,
    size: Annotated[
        int, typer.Option(min=SIDES[0], max=SIDES[1], metavar="PIXELS", help="A tile's side.")
    ] = TileSettings.side,
    mpp: Resolution = None,
    least: Annotated[
        int, typer.Option(min=1, max=100, metavar="PERCENT", help="How much of a tile its class must cover.")
    ] = round(100 * TileSettings.least),
    as_json: JsonFlag = False,
) -> None:
    """Write the annotated areas as tiles, with masks and a manifest that `tissue train` reads.

    JSON keys: path, tiles, images (which image has which number), notes.
    """
    with opened(folder, read_only=True) as project:
        named = {entry.id: entry for entry in map(project.images.find, image or ())}
        sources = tile_sources(project, list(named.values()) or project.images.all())
    with running() as job:
        made = export_tiles(job, target, sources, TileSettings(size, mpp, least / 100))
    images = {f"image-{each.entry.id}": each.entry.name for each in sources.images}
    row = {"path": target, "tiles": made.counts, "images": images, "notes": made.notes}
    show(as_json, row, f"Wrote {made.sentence()} to {target}")
    close_batch(made.notes)
