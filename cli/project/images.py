"""`evidia project add`, `list`, `set`, `relink`, `remove` and `profile`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, report_failure, running, show, tell
from engine.errors import EvidiaError
from engine.imaging.address import file_of, resolved
from engine.imaging.discovery import left_out
from engine.imaging.scale import checked_mpp
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.places import files_to_add
from engine.project.project import Project

Names = Annotated[list[str], typer.Argument(metavar="NAME...", help="Images, as `list` names them.")]
CaseOption = Annotated[
    str | None, typer.Option(metavar="ACCESSION", help='File under this case, made if new; "" for none.')
]
LabelOption = Annotated[str | None, typer.Option(help='The diagnosis of the whole image; "" for none.')]
MppOption = Annotated[float | None, typer.Option(metavar="U", help="The pixel size in µm.")]
ProfileOption = Annotated[str | None, typer.Option(metavar="NAME", help="The pixel size of this microscope.")]


def add(
    folder: ProjectFolder,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    kind: Annotated[
        Kind, typer.Option(help="What the images show, or records to search folders for tables.")
    ] = Kind.TISSUE,
    mpp: MppOption = None,
    profile: ProfileOption = None,
    case: CaseOption = None,
    label: LabelOption = None,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Add files where they are, without copying them. The options also apply to those already added.

    A table that is named is always added as records. JSON keys: path, status (ok), name, kind, mpp; or path,
    status (error), error.
    """
    failed = False
    with opened(folder, author=author) as project:
        mpp = _pixel_size(project, mpp, profile)
        for note in left_out(paths) if not kind.is_table else ():
            tell(note)
        for path, own in files_to_add(paths, kind):
            try:
                entry = project.images.add(path, own, mpp=mpp)
            except (EvidiaError, OSError) as error:
                report_failure(as_json, {"path": path}, error)
                failed = True
                continue
            if entry.kind is not own:
                tell(
                    f"{entry.name} stays in the project as {entry.kind}. `project set --kind` moves an image."
                )
            _change(project, [entry.id], case, label, mpp)
            entry = project.images.get(entry.id)
            row = {
                "path": entry.path,
                "status": "ok",
                "name": entry.name,
                "kind": entry.kind,
                "mpp": entry.mpp,
            }
            show(as_json, row, entry.name)
    raise typer.Exit(1 if failed else 0)


def list_images(
    folder: ProjectFolder,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="Only those with all these words in name, label or case.")
    ] = "",
    label: Annotated[str | None, typer.Option(help='Only those with this label; "" for none.')] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the images, with their case, label, pixel size and number of annotations.

    JSON keys: name, path, kind, file (present, missing or replaced), case, label, width, height, mpp,
    annotations, scene, associated, colour_profile.
    """
    with opened(folder, read_only=True) as project:
        cases = {case.id: case for case in project.cases.all()}

        def fits(entry: ImageEntry) -> bool:
            words = [entry.name, entry.label or ""]
            if case := cases.get(entry.case_id or 0):
                words += [case.accession, case.patient, case.site, case.side, str(case.collected or "")]
            if label is not None and label.strip().casefold() != (entry.label or "").casefold():
                return False
            return all(word in " ".join(words).casefold() for word in search.casefold().split())

        _show(project, filter(fits, project.images.all()), as_json)


def set_images(
    folder: ProjectFolder,
    names: Names,
    mpp: Annotated[
        float | None, typer.Option(metavar="U", help="The pixel size in µm; 0 for the file's.")
    ] = None,
    profile: ProfileOption = None,
    case: CaseOption = None,
    label: LabelOption = None,
    kind: Annotated[
        Kind | None, typer.Option(help="Move to tissue or cells. Results return if it is moved back.")
    ] = None,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Change the case, label, pixel size or engine of images.

    JSON keys: as for `list`.
    """
    if all(option is None for option in (mpp, profile, case, label, kind)):
        raise EvidiaError("Say what to set: --case, --label, --kind, --mpp or --profile.")
    with opened(folder, author=author) as project:
        if mpp != 0 or profile is not None:
            mpp = _pixel_size(project, mpp, profile)

        def change(entries: list[ImageEntry]) -> None:
            if kind:
                project.images.set_kind([entry.id for entry in entries], kind)
            _change(project, [entry.id for entry in entries], case, label, mpp)
            _show(project, [project.images.get(entry.id) for entry in entries], as_json)

        _with_named(project, names, change)


def remove(folder: ProjectFolder, names: Names, author: Author = "", as_json: JsonFlag = False) -> None:
    """Take images out of the project. The files stay, and adding one again brings its annotations back.

    JSON keys: name, removed.
    """
    with opened(folder, author=author) as project:

        def take_out(entries: list[ImageEntry]) -> None:
            project.images.remove(entry.id for entry in entries)
            for entry in entries:
                show(as_json, {"name": entry.name, "removed": True}, f"Removed {entry.name}")

        _with_named(project, names, take_out)


def relink(
    folder: ProjectFolder,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A folder to search, or one file.")],
    accept: Annotated[
        bool, typer.Option("--accept", help="Take PATH, which replaced an image, as that image.")
    ] = False,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Find missing and replaced images by their content. Exits with 1 if some are still lost.

    JSON keys: as for `list`.
    """
    with opened(folder, author=author) as project:
        images = project.images
        if accept:
            replaced = [
                entry
                for entry in images.all()
                if resolved(path) in (entry.path, file_of(entry.path))
                and images.state(entry) is FileState.REPLACED
            ]
            if not replaced:
                raise EvidiaError(f"{path} has not replaced any of the project's images.")
            _show(project, [images.accept_replacement(entry.id) for entry in replaced], as_json)
            return
        with running() as job:
            found = images.relink(job, path)
        _show(project, found, as_json)
        lost = [entry for entry in images.all() if images.state(entry) is not FileState.PRESENT]
    for entry in lost:
        tell(f"{entry.name} was not found in {path}.")
    raise typer.Exit(1 if lost else 0)


def _with_named(project: Project, names: list[str], act: Callable[[list[ImageEntry]], None]) -> None:
    """Act on the images that are found, and exit with 1 if any name found none."""
    entries = []
    for name in names:
        try:
            entries.append(project.images.find(name))
        except EvidiaError as error:
            tell(str(error))
    if entries:
        act(entries)
    raise typer.Exit(1 if len(entries) < len(names) else 0)


def _pixel_size(project: Project, mpp: float | None, profile: str | None) -> float | None:
    if profile is None:
        return None if mpp is None else checked_mpp(mpp)
    if mpp is not None:
        raise EvidiaError("Give either --mpp or --profile, not both.")
    profiles = project.profiles.all()
    if profile not in profiles:
        known = ", ".join(profiles) or "none; `evidia project profile` makes one"
        raise EvidiaError(f"{project.folder} has no microscope profile {profile}. It has {known}.")
    return profiles[profile]


def _change(project: Project, ids: list[int], case: str | None, label: str | None, mpp: float | None) -> None:
    """None leaves a detail as it is, and an empty or zero value clears it."""
    if case is not None:
        filed = (project.cases.find(case) or project.cases.add(case)) if case.strip() else None
        project.images.move(ids, filed.id if filed else None)
    if label is not None:
        # "Benign" in a script must not start a second class beside "benign".
        label, known = label.strip(), [each.name for each in project.classes.all()]
        if label not in known:
            label = next((name for name in known if name.casefold() == label.casefold()), label)
        project.images.set_label(ids, label or None)
    if mpp is not None:
        project.images.set_mpp(ids, mpp or None)


def _show(project: Project, entries: Iterable[ImageEntry], as_json: bool) -> None:
    accessions = {case.id: case.accession for case in project.cases.all()}
    counts = project.annotations.counts()
    for entry in entries:
        case, count, state = (
            accessions.get(entry.case_id or 0),
            counts.get(entry.id, 0),
            project.images.state(entry),
        )
        row = {
            "name": entry.name,
            "path": entry.path,
            "kind": entry.kind,
            "file": state,
            "case": case,
            "label": entry.label,
            "width": entry.info.width,
            "height": entry.info.height,
            "mpp": entry.mpp,
            "annotations": count,
            "scene": entry.info.scene_name or None,
            "associated": entry.info.associated,
            "colour_profile": entry.info.profile or None,
        }
        details = (
            entry.kind,
            entry.info.scene_name,
            case and f"case {case}",
            entry.label,
            entry.mpp and f"{entry.mpp:g} µm a pixel",
            count and f"annotations: {count}",
            state is not FileState.PRESENT and state.upper(),
        )
        show(as_json, row, f"{entry.name}  ({', '.join(str(each) for each in details if each)})")


def profile(
    folder: ProjectFolder,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    mpp: Annotated[float | None, typer.Option(metavar="U", help="Its pixel size in µm.")] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Remove it; images keep their pixel size.")
    ] = False,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Name a microscope's pixel size, for `add` and `set`. Without a name, list the profiles.

    JSON keys: name, mpp; or name, removed.
    """
    if (mpp is not None) + remove != (name is not None):
        raise EvidiaError("Give a profile's name with either --mpp or --remove, or nothing to list them.")
    with opened(folder, read_only=name is None, author=author) as project:
        if name is None:
            profiles = project.profiles.all()
        elif mpp is None:
            project.profiles.remove(name)
            show(as_json, {"name": name, "removed": True}, f"Removed profile {name}")
            return
        else:
            project.profiles.put(name, mpp)
            profiles = {name.strip(): mpp}
    for each, size in profiles.items():
        show(as_json, {"name": each, "mpp": size}, f"{each}  {size:g} µm a pixel")
