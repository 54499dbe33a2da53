"""Proves the packed executable: `python -m scripts.bundling.prove [ARCHIVE]`. It needs a display."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import tifffile
import torch
from PIL import Image, ImageCms, ImageGrab
from pylibCZIrw import czi

from engine.errors import EvidiaError
from engine.learning.backbone_files import backbone_digest
from engine.learning.model_folder import open_model
from engine.project.project import Project, is_project
from engine.records.wdbc import write_wdbc
from engine.terminal import spell_out_missing
from engine.tissue.synthetic import draw_tile, save_tile
from scripts.bundling.pack import ARCHIVE
from scripts.bundling.trial import PATIENCE_S, Failure, Trial, expect
from tests.made_backbones import make_backbone
from tests.made_nuclei import drawn_section
from tests.made_strokes import painted_project

_DEMO = Path("demo", "Demo project")
_BACKBONES = ("UNI2-h", "PLIP")  # Small random models in their form: one for timm, one for `transformers`.
_SAMPLES = _DEMO / "images"
_CLINIC = "clinic"  # A project whose one case gains a Ki-67 count, Pap fields, and then a signed report.
_MOST_BYTES = 1_500_000_000
# In a home on Linux, as docs/administration.md lists them.
_WRITTEN = (".local/share/Evidia/", ".cache/Evidia/", ".local/state/Evidia/", ".cache/fontconfig/")


def contents(trial: Trial) -> str:
    files = [file for file in trial.installed.rglob("*") if file.is_file() and not file.is_symlink()]
    size = sum(file.stat().st_size for file in files)
    expect(size <= _MOST_BYTES or torch.version.cuda, f"it has grown to {size / 1e6:,.0f} MB.")
    terms = {file.name for file in files if file.parent.parts[-2:] == ("licences", "Evidia")}
    expect(terms == {"LICENSE", "NOTICE", "TERMS.md"}, f"its own terms are only {sorted(terms)}")
    return f"{size / 1e6:,.0f} MB, with its licence"


def doctor(trial: Trial) -> str:
    checks = {row["check"]: row["detail"] for row in trial.rows("doctor")}
    for engine in ("tissue", "cells"):
        expect("(backbone)" in checks[engine], f"the backbone did not serve: {checks[engine]}")
    expect(any(trial.home.rglob("networks/*")), "the backbone was not converted for ONNX Runtime and kept.")
    return checks["versions"]


def window(trial: Trial) -> str:
    """With no standard streams, it draws the demo and has its workers analyse every file."""
    blank = ImageGrab.grab()
    process = trial.start("demo", "--out", _DEMO.parent, windowed=True)
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not (files := _analysed(trial.work / _DEMO)):
            expect(process.poll() is None, f"it ended with code {process.returncode}.\n{trial.log()}")
            expect(" ERROR " not in trial.log(), trial.log())
            expect(time.monotonic() < deadline, "the demo was not analysed in time.")
            time.sleep(2)
        workers = psutil.Process(process.pid).children(recursive=True)
        expect(workers, "it has no worker process.")
        time.sleep(2)
        screen = ImageGrab.grab()
        screen.save(picture := ARCHIVE.with_name("window.png"))
        expect(np.not_equal(screen, blank).mean() > 0.2, f"no window covers the screen: see {picture}.")
        process.terminate()
        code = process.wait(60)
        expect(code == 0 or sys.platform == "win32", f"closing it gave code {code}.")  # There it is killed.
        _, alive = psutil.wait_procs(workers, 30)
        expect(all(each.status() == psutil.STATUS_ZOMBIE for each in alive), "a worker outlived the window.")
    finally:
        process.kill()
    return f"{files} files analysed; see {picture}"


def _analysed(folder: Path) -> int:
    """How many files a project has, once it has some of each kind and all are analysed."""
    if not is_project(folder):
        return 0
    try:
        with Project.open(folder, read_only=True) as project:
            entries = project.images.all()
            runs = [project.runs.latest(entry.id) for entry in entries]
    except EvidiaError:  # It is being created.
        return 0
    done = len({entry.kind for entry in entries}) >= 4 and all(run and run.complete for run in runs)
    return len(entries) * done


def slide(trial: Trial) -> str:
    """It runs from a folder of its own, where the loops that earlier steps compiled must still serve."""
    compiled = set(trial.home.rglob("*.nbi"))
    (folder := trial.work / "overlays").mkdir()
    scan = trial.work / _SAMPLES / "synthetic-slide.tif"
    (row,) = trial.rows("tissue", "predict", scan, "--out", ".", folder=folder)
    again = {file.name for file in set(trial.home.rglob("*.nbi")) - compiled} & {
        file.name for file in compiled
    }
    expect(compiled and not again, f"compiled loops were not kept: {sorted(again)}")
    expect(row["label"] and any(folder.glob("*.png")), f"no verdict or no overlay: {row}")
    return f"{row['label']}, with an overlay"


def formats_on_workers(trial: Trial) -> str:
    """Each codec is a library of its own. Workers talk over the loopback, so it is up for this step."""
    (folder := trial.work / "formats").mkdir()
    save_tile(draw_tile(1_000_001, malignant=True), folder / "tile.png")
    with Image.open(folder / "tile.png") as tile:
        tile.save(folder / "tile.jpg", quality=95)
        tile.save(folder / "tile.bmp")
        for suffix in ("webp", "jp2"):
            tile.save(folder / f"tile.{suffix}", lossless=True)
        tile.save(
            folder / "profiled.png",
            icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        )
        tifffile.imwrite(folder / "tile.ome.tif", np.asarray(tile), photometric="rgb", ome=True)
        with czi.create_czi(str(folder / "tile.czi")) as file:
            file.write(np.ascontiguousarray(np.asarray(tile)[..., ::-1]))
        for codec in ("lzw", "zlib", "packbits", "jpeg", "jpeg2000", "zstd", "webp"):
            tifffile.imwrite(folder / f"{codec}.tif", np.asarray(tile), photometric="rgb", compression=codec)
    rows = trial.rows(
        "tissue", "predict", folder, "--model", "tissue-synthetic", "--workers", "2", loopback=True
    )
    expect([row["label"] for row in rows] == ["malignant"] * 15, f"not fifteen malignant tiles: {rows}")
    return "one tile in fifteen forms, on two workers"


def training(trial: Trial) -> str:
    """Diagnosing needs neither `transformers` nor timm. This needs both."""
    for seed in range(10):
        (folder := trial.work / "tiles" / ("benign", "malignant")[seed % 2]).mkdir(
            parents=True, exist_ok=True
        )
        save_tile(draw_tile(seed, malignant=bool(seed % 2)), folder / f"{seed}.png")
    brief = ("--epochs", "2", "--networks", "1", "--no-cross-validate")
    for name in _BACKBONES:
        backbone, out = trial.work / f"a small {name}", trial.work / name
        make_backbone(name, backbone)
        trial.rows(
            "tissue", "train", "tiles", "--out", out, "--features", "backbone", "--backbone", backbone, *brief
        )
        card = open_model(out).card
        expect(card.backbone_digest == backbone_digest(str(backbone)), "the model names another backbone.")
    return f"tissue models learned from {sum(card.counts.values())} tiles, with folders of each library"


def nuclei(trial: Trial) -> str:
    drawn = drawn_section()
    (folder := trial.work / "H&E").mkdir()
    Image.fromarray(drawn.pixels).save(folder / "field.png")
    rows = trial.rows("nuclei", "detect", folder / "field.png", "--mpp", "0.5", "--outlines")
    expect(
        abs(len(rows) / len(drawn.points) - 1) < 0.1, f"it found {len(rows)} of {len(drawn.points)} nuclei."
    )
    expect(all(row["outline"] and row["type"] for row in rows), "a nucleus has no outline or no type.")
    Image.fromarray(drawn.mask.astype(np.uint16)).save(folder / "mask.png")
    (folder / "manifest.csv").write_text("path,mask,mpp\nfield.png,mask.png,0.5\n", encoding="utf-8")
    trial.rows("nuclei", "train", folder, "--out", "nuclei model", "--epochs", "1")
    (tested,) = trial.rows("nuclei", "evaluate", folder, "--model", "nuclei model", "--baseline")
    expect(tested["detection_f1"] > 0.9, f"it finds too few nuclei: {tested}")
    return f"{len(rows)} of {len(drawn.points)} nuclei found; a model was trained"


def ki67(trial: Trial) -> str:
    Image.fromarray(drawn_section(positive_share=0.25).pixels).save(trial.work / "ki67.png")
    (row,) = trial.rows("nuclei", "summary", "ki67.png", "--mpp", "0.5", "--out", "counts.xlsx")
    expect(abs(row["positive_percent"] - 25) < 3, f"not a quarter of the nuclei are positive: {row}")
    trial.rows("project", "create", _CLINIC)
    trial.rows("project", "add", _CLINIC, "ki67.png", "--kind", "nuclei", "--mpp", "0.5", "--case", "C-1")
    trial.rows("nuclei", "set", _CLINIC, "--image", "ki67", "--marker", "Ki-67")
    trial.rows("project", "analyse", _CLINIC)
    trial.rows("project", "export", _CLINIC, "ki67.geojson", "--image", "ki67", "--kind", "nuclei")
    exported = json.loads((trial.work / "ki67.geojson").read_bytes())["features"]
    expect(len(exported) == row["nuclei"], f"{len(exported)} of {row['nuclei']} nuclei were exported.")
    return f"{row['positive_percent']:.0f}% of {row['nuclei']} nuclei are positive; exported for QuPath"


def regions(trial: Trial) -> str:
    """A fifth of the drawn tissue is malignant."""
    painted_project(trial.work / "painted").close()
    trial.rows("regions", "train", "painted", "--out", "regions model")
    (row,) = trial.rows("project", "analyse", "painted", "--model", "regions model")
    expect(abs(row["tumour_percent"] - 20) < 3, f"not a fifth is tumour: {row}")
    (outlined,) = trial.rows("regions", "annotate", "painted")
    expect("malignant" in outlined["added"], f"the tumour was not outlined: {outlined}")
    return f"strokes taught a classifier, which finds {row['tumour_percent']:.0f}% tumour"


def cells(trial: Trial) -> str:
    rows = trial.rows("cells", "predict", _SAMPLES / "synthetic-pap-1.png", "--model", "cells-synthetic")
    reasoned = sum(bool(row["rules"]) for row in rows)
    expect(reasoned, "no rule fired on any cell.")
    (paper,) = trial.rows("cells", "reason", "c_s", "nc_l", "nu_l", "h_s", "--knowledge", "paper")
    expect(paper["rr"] == "ASC-H", f"the paper's rules gave {paper}")
    rule = ("huge-nucleus", "--if", "nu_l nucleus_area>200", "--then", "ASC-H")
    trial.rows("review", "rule", _DEMO, *rule)
    expect("huge-nucleus" in str(trial.rows("review", "rules", _DEMO)), "a new rule was not saved.")
    return f"rules fired on {reasoned} of {len(rows)} cells"


def screening(trial: Trial) -> str:
    """The drawn fields hold high-grade cells."""
    fields = sorted((trial.work / _SAMPLES).glob("synthetic-pap-*.png"))
    trial.rows("project", "add", _CLINIC, *fields, "--kind", "cells", "--case", "C-1")
    trial.rows("project", "analyse", _CLINIC, "--kind", "cells", "--model", "cells-synthetic")
    (row,) = trial.rows("cells", "screen", _CLINIC)
    expect(row["category"] in ("ASC-H", "HSIL") and row["gallery"], f"the lesion was missed: {row}")
    trial.rows("cells", "category", _CLINIC, "C-1", "HSIL")
    return f"{row['category']} for {len(fields)} fields, with {len(row['gallery'])} cells in its gallery"


def table(trial: Trial) -> str:
    """It trains with no standard streams."""
    learned = write_wdbc(trial.work / "données.csv", held_out=False)
    learned.write_text(learned.read_text(encoding="utf-8"), encoding="utf-16")  # As Excel's “Unicode Text”.
    process = trial.start(
        "records", "train", learned, "--out", "modèle", "--no-cross-validate", windowed=True
    )
    expect(process.wait(PATIENCE_S) == 0, f"training ended with code {process.returncode}.\n{trial.log()}")
    unseen = write_wdbc(trial.work / "nouvelles.csv", held_out=True)
    (row,) = trial.rows("records", "evaluate", unseen, "--model", "modèle")
    expect(row["accuracy"] > 0.9, f"it learned too little: {row}")
    baselines = ("--only", "logistic,svm,boosting", "--repeats", "1", "--no-sweep", "--no-scarce")
    trial.rows("records", "compare", unseen, "--out", "comparison", *baselines)
    expect(any((trial.work / "comparison").glob("*.png")), "the comparison has no figure.")
    return f"accuracy {row['accuracy']:.0%} on {row['n']} unseen rows; baselines compared"


def report(trial: Trial) -> str:
    rows = trial.rows("project", "report", _DEMO, "--out", "reports")
    printed = [file for file in (trial.work / "reports").glob("*.pdf") if b"/Image" in file.read_bytes()]
    expect(printed, f"no report has a picture: {rows}")
    trial.rows("project", "letterhead", "--name", "Hôpital du Port")
    signing = ("--case", "C-1", "--conclusion", "As stated.", "--state", "Ki-67=25%", "--sign", "Reviewer A")
    (signed,) = trial.rows("project", "report", _CLINIC, *signing, "--out", "signed")
    pdf, html = ((trial.work / signed[form]).read_bytes() for form in ("pdf", "html"))
    lacking = [text for text in ("Hôpital du Port", "25%", "HSIL", "Reviewer A") if text.encode() not in html]
    expect(not (signed["draft"] or lacking), f"the report is not signed, or lacks {lacking}")
    pages = len(re.findall(rb"/Type\s*/Page\b", pdf))
    expect(pages == 1 and b"/Image" in pdf, f"the signed report has {pages} pages, or no picture.")
    return f"{len(rows)} drafts; one signed page, with a letterhead, a Ki-67 score and a category"


def traces(trial: Trial) -> str:
    expect(" ERROR " not in trial.log(), trial.log())
    left = [file.name for file in trial.scratch.rglob("*") if file.is_file()]
    expect(not left, f"it left temporary files: {left}")
    written = [file.relative_to(trial.home).as_posix() for file in trial.home.rglob("*") if file.is_file()]
    unlisted = [name for name in written if not name.startswith(_WRITTEN)]
    expect(not unlisted or sys.platform != "linux", f"it wrote where the manual does not say: {unlisted}")
    return "no error in the log, and no file where the manual names none"


STEPS: tuple[Callable[[Trial], str], ...] = (
    contents,
    doctor,
    window,
    slide,
    formats_on_workers,
    training,
    nuclei,
    ki67,
    regions,
    cells,
    screening,
    table,
    report,
    traces,
)


def prove(archive: Path) -> int:
    """Every step runs, whichever fail. Returns how many did."""
    failures = 0
    with tempfile.TemporaryDirectory(prefix="evidia-") as folder:
        trial = Trial(archive.resolve(), Path(folder).resolve())
        for step in STEPS:
            began = time.monotonic()
            try:
                outcome, detail = "ok", step(trial)
            except Failure as failure:
                outcome, detail, failures = "FAILED", str(failure), failures + 1
            print(f"{outcome:<7}{step.__name__:<20}{time.monotonic() - began:4.0f} s  {detail}", flush=True)
    return failures


if __name__ == "__main__":
    spell_out_missing(sys.stdout)
    sys.exit(prove(Path(sys.argv[1]) if sys.argv[1:] else ARCHIVE))
