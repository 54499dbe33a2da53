"""Proves the packed executable: `python -m scripts.bundling.prove [ARCHIVE]`. It needs a display."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import tifffile
from PIL import Image, ImageCms, ImageGrab
from pylibCZIrw import czi

from engine.errors import EvidiaError
from engine.learning.backbone_files import backbone_digest
from engine.learning.model_folder import open_model
from engine.project.project import Project, is_project
from engine.records.wdbc import write_wdbc
from engine.tissue.synthetic import draw_tile, save_tile
from scripts.bundling.pack import ARCHIVE
from scripts.bundling.trial import PATIENCE_S, Failure, Trial, expect
from tests.made_backbones import make_backbone
from tests.made_nuclei import drawn_section

_DEMO = Path("demo", "Demo project")
_BACKBONES = ("UNI2-h", "PLIP")  # Small random models in their form: one for timm, one for `transformers`.
_SAMPLES = _DEMO / "images"
# In a home on Linux, as docs/administration.md lists them.
_WRITTEN = (".local/share/Evidia/", ".cache/Evidia/", ".local/state/Evidia/", ".cache/fontconfig/")


def doctor(trial: Trial) -> str:
    checks = {row["check"]: row["detail"] for row in trial.rows("doctor")}
    for engine in ("tissue", "cells"):
        expect("(backbone)" in checks[engine], f"the backbone did not serve: {checks[engine]}")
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
    done = len({entry.kind for entry in entries}) >= 3 and all(run and run.complete for run in runs)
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
    drawn = drawn_section(positive_share=0.25)
    (folder := trial.work / "Ki-67").mkdir()
    Image.fromarray(drawn.pixels).save(folder / "field.png")
    (row,) = trial.rows("nuclei", "summary", folder / "field.png", "--mpp", "0.5", "--out", "counts.xlsx")
    expect(abs(row["positive_percent"] - 25) < 3, f"not a quarter of the nuclei are positive: {row}")
    Image.fromarray(drawn.mask.astype(np.uint16)).save(folder / "mask.png")
    (folder / "manifest.csv").write_text("path,mask,mpp\nfield.png,mask.png,0.5\n", encoding="utf-8")
    trial.rows("nuclei", "train", folder, "--out", "nuclei model", "--epochs", "1")
    (tested,) = trial.rows("nuclei", "evaluate", folder, "--model", "nuclei model", "--baseline")
    expect(tested["detection_f1"] > 0.9, f"it finds too few nuclei: {tested}")
    return f"{row['positive_percent']:.0f}% of {row['nuclei']} nuclei are positive; a model was trained"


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
    return f"{len(rows)} reports"


def traces(trial: Trial) -> str:
    expect(" ERROR " not in trial.log(), trial.log())
    left = [file.name for file in trial.scratch.rglob("*") if file.is_file()]
    expect(not left, f"it left temporary files: {left}")
    written = [file.relative_to(trial.home).as_posix() for file in trial.home.rglob("*") if file.is_file()]
    unlisted = [name for name in written if not name.startswith(_WRITTEN)]
    expect(not unlisted or sys.platform != "linux", f"it wrote where the manual does not say: {unlisted}")
    return "no error in the log, and no file where the manual names none"


STEPS: tuple[Callable[[Trial], str], ...] = (
    doctor,
    window,
    slide,
    formats_on_workers,
    training,
    nuclei,
    cells,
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
    sys.exit(prove(Path(sys.argv[1]) if sys.argv[1:] else ARCHIVE))
