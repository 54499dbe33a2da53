"""Writes the fixtures of a release, with that release's own code, from drawn samples.

    python tests/release/record.py tests/release/NUMBER

The folder gets `stored.tar.xz`, which holds what a user would have kept, and `printed.json`, which holds the
release's commands and flags and what it printed. Neither is ever written again for the same release.
"""

import contextlib
import hashlib
import io
import json
import os
import shlex
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

A, B = '--reviewer "Reviewer A"', '--reviewer "Reviewer B"'
TISSUE = "--features texture --networks 1 --epochs 30 --learning-rate 0.003"
CELLS = "--classifier measures --steps 8 --width 4"
ON_NUCLEI = "--features morphology --no-atlas --networks 1 --epochs 30 --learning-rate 0.003"

# What they print of stored things must stay as it is.
READING = """
project list study
project case study
project profile study
project history study
project check study
project results study
project results study --kind cells --version 4 --explain
project results study --kind records --version 4
project export study out/tile.geojson --image tile-0
project report study --case B-1 --out out/B-1.pdf
cells summary study
review history study
review parameters study
review rules study
review grid study
review rounds study
review verdicts study --all
review agreement study
review differences study
review list study --round 1
review retrain study --list
knowledge check edited.owl
cells reason c_s nc_l nu_l h_s --knowledge edited.owl
cells reason c_l nc_l nu_l h_s --knowledge edited.owl
cells reason c_s nc_l nu_l h_s --knowledge paper
review limits study
cells screen study
project list clinic
project case clinic
project worklist clinic
project history clinic
project check clinic
project results clinic --kind tissue --explain
project results clinic --kind nuclei
project results clinic --kind regions
project counts clinic
project rows clinic patients.csv --case C-1
project report clinic --case C-1 --out out/C-1.pdf
nuclei set clinic --image ki67
cells category clinic C-1
review history clinic --kind tissue
review parameters clinic --kind tissue
review rules clinic --kind tissue
review classes clinic --kind tissue
review rounds clinic
review verdicts clinic --all
review validate clinic --kind tissue
knowledge check breast-edited.owl
"""
# These run the stored models again.
COMPUTING = """
tissue predict images/tile-0.png images/tile-1.png --model models/tissue
tissue predict images/tile-0.png images/tile-1.png --model models/tissue-retrained
cells predict images/field.png --model models/cells --knowledge edited.owl --explain --out out/cells
cells predict --points points.csv --model models/cells --knowledge edited.owl
records inspect images/patients.csv
records predict images/patients.csv --model models/records --explain
records predict images/patients.csv --model models/records-retrained
records evaluate images/patients.csv --model models/records
"""
# These too, through nuclei or superpixels, which differ a little by processor. Only these keys are compared.
MEASURING = {
    "nuclei summary images/ki67.jpg --mpp 0.5 --model models/nuclei": "stain nuclei positive_percent",
    "tissue predict images/tile-1.png --model models/tissue-nuclei": "network_probabilities",
    "project analyse elsewhere --model models/regions": "tumour_class tumour_percent",
}
# These go on working in the stored project. Only their keys are promised.
WORKING = f"""
project backup study --out out/backup
project analyse study --image tile-1
project outline study --image tile-1
project undo study --image tile-0
project import study outlines.geojson --image tile-1
project set study tile-1 --label benign
project profile study Leica --mpp 0.5
project profile study Leica --remove
project case study B-9 --patient P9
project case study B-9 --remove
project report study --case B-1 --addendum Reviewed --sign "Reviewer B" --out out/B-1.html
review list study
review start study {B} --kind records --size 3
review give study patients.csv benign --row 30 {B}
review flag study patients.csv --row 31 {B}
review settle study patients.csv benign --row 1 {B}
review withdraw study 1
review import study verdicts.csv {B}
review rounds study --end 1
review set study kr=0.6
review propose study
review apply study
review rule study large --off
review revert study 5
review grid study c_l nc_l nu_l h_s smooth fine no_halo --then Non-ASC-H --dry-run
review promote study records --discard
review pack study out/again.evidia-transfer
project create fresh
project add fresh images/tile-0.png missing.png
project use fresh models/tissue
project remove fresh tile-0
knowledge use fresh edited.owl
review unpack fresh setup.evidia-transfer
project analyse clinic --kind nuclei --image ki67
project export clinic out/nuclei.geojson --image ki67 --kind nuclei
regions train clinic --out out/regions
regions annotate clinic
cells category clinic C-1 --undo
review undo clinic 4
project report clinic --case C-1 --addendum Seen --sign "Reviewer B" --out out/C-1.html
project purge clinic --case C-2 --yes
models list
"""
# Too slow to run for their keys alone: the `command` fixture checks these wherever a test runs them.
SLOW = f"""
tissue evaluate tiles --model models/tissue
tissue compare tiles --out out/tissue {TISSUE} --epochs 1 --only gcn
cells evaluate pap/manifest.csv --model models/cells
cells compare pap/manifest.csv --out out/compare --only measures --folds 1 --steps 8 --width 4
records compare training.csv --out out/records --repeats 1 --epochs 1 --only supcon
doctor
"""


def draw():
    import numpy as np
    from PIL import Image

    from engine.cells.synthetic import draw_field, save_dataset, save_field
    from engine.tissue.synthetic import draw_tile, save_tile
    from tests.made_nuclei import drawn_section
    from tests.made_strokes import draw_section

    for folder in ("tiles/benign", "tiles/malignant", "images", "marked"):
        Path(folder).mkdir(parents=True)
    for seed in range(16):
        tile = draw_tile(7000 + seed, bool(seed % 2), (224, 160))
        save_tile(tile, Path("tiles", "malignant" if seed % 2 else "benign", f"{seed}.png"))
    for seed in range(12):
        # Two are kept; the others only teach the retrained model.
        tile = draw_tile(7100 + seed, bool(seed % 2), (224, 160))
        save_tile(tile, Path("images" if seed < 2 else ".", f"tile-{seed}.png"))
        if seed < 2:  # Without the mark of a synthetic image, which no validation draws.
            Image.fromarray(tile.pixels).save(f"images/tile-{seed}.jpg", quality=92)
    save_dataset(Path("pap"), fields=6, cells=20, seed=3_000_000, side=520)
    field = draw_field(4_000_000, 3, (440, 400))
    save_field(field, Path("images/field.png"))
    points = "".join(f"images/field.png,{cell.x:.0f},{cell.y:.0f}\n" for cell in field.cells)
    Path("points.csv").write_text(f"path,x,y\n{points}")
    stained = drawn_section(positive_share=0.25)
    Image.fromarray(stained.pixels).save("images/ki67.jpg", quality=92)
    Image.fromarray(stained.pixels).save("marked/field.png")
    Image.fromarray(stained.mask.astype(np.uint16)).save("marked/mask.png")
    Path("marked/manifest.csv").write_text("path,mask,mpp\nfield.png,mask.png,0.5\n")
    draw_section(Path("images/section.jpg"))
    Image.new("RGB", (48, 32), (20, 70, 140)).save("logo.png")
    rng = np.random.default_rng(0)
    for name, first, count in (("training.csv", 100, 60), ("images/patients.csv", 0, 32)):
        lines = ["id,size,texture,margin,diagnosis"]
        for row in range(count):
            ill = row % 2
            margin = rng.choice(["smooth", "spiculated"], p=[0.2, 0.8] if ill else [0.8, 0.2])
            size, texture = rng.normal(12 + 6 * ill, 2), "" if row == 5 else f"{rng.normal(3 + ill):.2f}"
            lines.append(f"S{first + row},{size:.1f},{texture},{margin},{'malignant' if ill else 'benign'}")
        Path(name).write_text("\n".join(lines) + "\n")
    verdicts = "".join(f"patients.csv,{n + 1},{'malignant' if n % 2 else 'benign'}\n" for n in range(24))
    Path("verdicts.csv").write_text(f"image,row,verdict\n{verdicts}")
    shapes = (
        ("Polygon", [[[10, 10], [120, 14], [100, 90], [10, 10]], [[60, 25], [90, 28], [85, 50], [60, 25]]]),
        ("MultiPoint", [[150.5, 40.25], [170, 90]]),
        ("LineString", [[20, 120], [200, 140]]),
    )
    features = [
        {
            "type": "Feature",
            "geometry": {"type": kind, "coordinates": points},
            "properties": {
                "name": f"Größe {kind}",
                "classification": {"name": "Tumor", "color": [200, 0, 0]},
            },
        }
        for kind, points in shapes
    ]
    Path("outlines.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def work(run):
    """What a laboratory might have done with the release."""
    run(f"tissue train tiles --out models/tissue {TISSUE}")
    run(f"cells train pap/manifest.csv --out models/cells {CELLS}")
    run("records train training.csv --out models/records --epochs 5")
    run("project create study")
    run("project case study B-1 --patient Zoë --site Breast --side Left --collected 2024-02-29")
    run("project profile study Olympus --mpp 0.25")
    run("project add study images/tile-0.png --case B-1 --label benign")
    run("project add study images/field.png --kind cells --case B-1")
    run("project add study images/tile-1.png --case B-2")
    run("project add study images/patients.csv")
    run("project import study outlines.geojson --image tile-0")
    for engine in ("tissue", "records", "cells"):
        run(f"project use study models/{engine}")
    run("project analyse study")
    run(f"review start study {A} --kind cells --blind")
    first, second, third = (
        f"field.png --at {c['x']} {c['y']}" for c in run("review list study --round 1")[:3]
    )
    run(f"review give study {first} confirm --finding nu_l --note Pale {A}")
    run(f"review give study {second} LSIL {A}")
    run(f"review give study {second} HSIL {A}")
    run(f"review give study {second} NILM {B}")
    run(f"review flag study {third} --note Folded {A}")
    run(f"review give study tile-0.png benign {A}")
    run(f"review import study verdicts.csv {A}")
    run("review set study kr=0.8 a=0.85 --reason Trial")
    run('review rule study large --if "c_l and nucleus_area >= 39.5" --then HSIL --wording Large')
    run("review rules study --export edited.owl")
    run('project report study --case B-1 --conclusion Benign --sign "Reviewer A" --out out/signed.html')
    run("review retrain study records")
    shutil.copytree("study/models/candidates/records/model", "models/records-retrained")

    run("project create sender")
    for engine in ("tissue", "records"):
        run(f"project use sender models/{engine}")
    for seed in range(2, 12):
        run(f"project add sender tile-{seed}.png --case C-{seed}")
    run("project analyse sender")
    for seed in range(2, 12):
        run(f"review give sender tile-{seed}.png {'malignant' if seed % 2 else 'benign'} {A}")
    run("review retrain sender tissue")
    shutil.copytree("sender/models/candidates/tissue/model", "models/tissue-retrained")
    run("review promote sender --force")
    run("knowledge use sender edited.owl")
    work_in_the_clinic(run)
    run("project use sender models/regions")
    run("knowledge use sender breast-edited.owl --kind tissue")
    run("review classes sender --kind tissue --add 'benign: normal'")
    run("review set sender limit1=50 --kind tissue")
    run("review set sender kr=0.7 limit3=2.8")
    run("review pack sender setup.evidia-transfer")


def work_in_the_clinic(run):
    """A second project, with nuclei, regions, rules for tissue, a validation and a one-page report."""
    # Its keys follow the data, so none is promised.
    assert printed_by("nuclei train marked --out models/nuclei --epochs 1")[0] == 0
    run(f"tissue train tiles --out models/tissue-nuclei {ON_NUCLEI}")
    run('project letterhead --name "Harbour Pathology" --address Quay --logo logo.png --phrase Unremarkable')
    run("project create clinic")
    run("project case clinic C-1 --patient Åsa --born 1970-03-04 --clinical Lump --hpv negative")
    run("project case clinic C-2 --patient P2 --received 2024-03-01 --requester Ward --specimen Core")
    run("project add clinic images/tile-0.jpg --mpp 0.8 --case C-1")
    run("project add clinic images/tile-1.jpg --mpp 0.8 --case C-2")
    run("project add clinic images/ki67.jpg --kind nuclei --mpp 0.5 --case C-1")
    run("project add clinic images/section.jpg --mpp 2 --case C-1")
    run("project add clinic images/field.png --kind cells --case C-1")
    run("project add clinic images/patients.csv")
    run("project rows clinic patients.csv --case C-1 --row 3")
    for model in ("tissue-nuclei", "nuclei", "cells"):
        run(f"project use clinic models/{model}")
    run("review set clinic limit1=50 kr=0.8 --kind tissue --reason Trial")
    run("review rule clinic huge --kind tissue --if 'nuclear_area > 90' --then malignant --kr 0.6")
    run("review rules clinic --kind tissue --export breast-edited.owl")
    run("review classes clinic --kind tissue --split 'malignant: in situ, invasive' --add 'benign: normal'")
    run("nuclei set clinic --image ki67 --marker Ki-67 --thresholds 0.25")
    run("project analyse clinic --image tile-0 --image tile-1 --image field --image ki67")
    run("project analyse clinic --kind nuclei --image tile-0")
    run(f"review validate clinic --kind tissue {A} --size 2 --seed 0")
    run(f"review give clinic tile-0.jpg normal {A}")
    run(f"review give clinic tile-1.jpg invasive {A}")
    run("cells category clinic C-1 LSIL --preparation thinprep")
    mark_as_in_the_window()
    run("regions train clinic --out models/regions")
    run("project analyse clinic --kind regions --image section")
    run("project create elsewhere")
    run("project add elsewhere images/section.jpg --mpp 2")
    signing = '--conclusion Carcinoma --state Ki-67=25% --sign "Reviewer A"'
    run(f"project report clinic --case C-1 {signing} --full --out out/clinic.html")


def mark_as_in_the_window():
    """What has no command: corrections of nuclei, strokes, marks, and a view for the report."""
    import shapely

    from engine.jobs import Job
    from engine.project.annotation import Annotation, Edit, Shape
    from engine.project.project import Project
    from engine.workflows.nuclei import analysis, corrections, runs
    from engine.workflows.nuclei.count import NOT_A_NUCLEUS
    from engine.workflows.report.pictures import Sight, send_view
    from tests.made_strokes import paint, stroke

    with Project.open(Path("clinic")) as project:
        ki67, section, tile = map(project.images.find, ("ki67", "section", "tile-0"))
        count = runs.read_count(project, ki67)
        corrections.correct(project, count, "Reviewer A", [0], "lymphocyte")
        corrections.correct(project, count, "Reviewer A", [1], NOT_A_NUCLEUS)
        corrections.correct(project, count, "Reviewer A", range(2, 8), positive=True)
        between = analysis.outline_at(Job(), runs.request_of(project, count), [(38, 38)])
        corrections.add(project, count, "Reviewer A", between, "stromal")
        labels = ("malignant", "stroma", "necrosis")
        paint(project, section, *(stroke(label, y=y) for label in labels for y in (60, 200)))
        marks = (
            Annotation(shapely.LineString([(20, 20), (60, 50)]), Shape.ARROW),
            Annotation(shapely.LineString([(20, 140), (200, 140)]), Shape.DISTANCE),
            Annotation(shapely.Point(100, 30), Shape.TEXT, name="Here"),
            Annotation(shapely.box(80, 50, 200, 120), Shape.FRAME),
            Annotation(shapely.MultiPoint([(100, 70), (150, 90)]), Shape.POINTS, "Mitosis"),
        )
        project.annotations.apply(tile.id, Edit("Mark", added=marks))
        send_view(project, tile, Sight(112, 80, 120, 90, rotation=30, mirrored=True))


def pictures_in(report):
    """A digest of each picture in a report's HTML file."""
    parts = Path(report).read_text(encoding="utf-8").split("base64,")[1:]
    return [hashlib.sha256(part.partition('"')[0].encode()).hexdigest()[:16] for part in parts]


def commands():
    """For each command, its arguments in order, and how many values each flag takes."""
    import typer

    from cli.app import app

    found = {}

    def walk(command, words):
        if not hasattr(command, "list_commands"):
            options = [each for each in command.params if each.opts[0].startswith("-")]
            found[" ".join(words)] = {
                "arguments": [[p.name, p.nargs, p.required] for p in command.params if p not in options],
                "flags": {
                    name: [0 if p.is_flag else p.nargs, p.required]
                    for p in options
                    for name in (*p.opts, *p.secondary_opts)
                },
            }
            return
        for name in command.list_commands(None):
            walk(command.get_command(None, name), [*words, name])

    walk(typer.main.get_command(app), [])
    return found


def printed_by(line):
    """A command's exit code, rows and standard error. The working folder is written as `.`."""
    from cli.app import run

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([*shlex.split(line), "--json"])
    text = out.getvalue().replace(json.dumps(str(Path.cwd()))[1:-1], ".")
    return code, [json.loads(row) for row in text.splitlines()], err.getvalue()


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(checkout):
    """Works in the current folder, and leaves the two files there."""
    import engine

    steps = []

    def run(line, group="making", keys=""):
        code, rows, err = printed_by(line)
        sys.stderr.write(f"{code} {line}\n{err if code else ''}")
        rows = [{key: row[key] for key in keys.split()} for row in rows] if keys else rows
        steps.append({"group": group, "line": line, "code": code, "rows": rows})
        return rows

    draw()
    work(run)
    kept = """images models study clinic elsewhere edited.owl breast-edited.owl setup.evidia-transfer
        outlines.geojson points.csv verdicts.csv out/signed.html home/data/laboratory.json"""
    # The large dictionary lets a project's copy of a model cost nothing.
    with tarfile.open("stored.tar.xz", "w:xz", preset=9) as archive:
        for name in kept.split():
            archive.add(name, filter=_anonymous)
    for group, lines in (("reading", READING), ("computing", COMPUTING)):
        for line in lines.strip().splitlines():
            run(line, group)
    for line, keys in MEASURING.items():
        run(line, "measuring", keys)
    run("project export clinic out/marks.geojson --image tile-0")
    for group, lines in (("working", WORKING), ("slow", SLOW)):
        for line in lines.strip().splitlines():
            run(line, group)
    if failed := [step["line"] for step in steps if step["code"] and "missing.png" not in step["line"]]:
        sys.exit("\n".join(["Nothing was recorded, as these failed:", *failed]))
    printed = {
        "version": engine.__version__,
        "commands": commands(),
        "export": json.loads(Path("out/tile.geojson").read_text()),
        "marks": json.loads(Path("out/marks.geojson").read_text()),
        "pictures": pictures_in("out/clinic.html"),
    }
    rows = ",\n".join(json.dumps(step).replace(checkout, "EVIDIA") for step in steps)
    Path("printed.json").write_text(f'{json.dumps(printed)[:-1]},\n"steps": [\n{rows}\n]}}\n')


def main(target):
    if target.exists():
        sys.exit(f"{target} exists, and a release's files are never written again.")
    checkout, root = str(Path(__file__).resolve().parents[2]), Path(tempfile.gettempdir(), "laboratory")
    sys.path.insert(0, checkout)
    root.mkdir()  # The projects store this path, so it has a plain name.
    os.environ.update(EVIDIA_HOME=str(root / "home"), LOGNAME="Reviewer A")
    try:
        with contextlib.chdir(root):
            record(checkout)
        target.mkdir()
        for name in ("stored.tar.xz", "printed.json"):
            shutil.copy(root / name, target)
    finally:
        shutil.rmtree(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
