import json
import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from engine.learning.backbone_files import DEFAULT_BACKBONE, find_backbone

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FETCHED = find_backbone(DEFAULT_BACKBONE)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a home of its own, so that none reads or writes the user's."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EVIDIA_HOME", str(folder))
    return folder


@pytest.fixture
def link():
    """Makes a symbolic link, or skips the test."""

    def make(path, target):
        with suppress(OSError):
            path.symlink_to(target)
        if sys.platform == "win32" and not path.is_symlink():
            pytest.skip("Windows lets few users make symbolic links, and Wine makes none")
        assert path.is_symlink()

    return make


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    """Small drawn tiles that no shipped model has seen, a folder a class."""
    from engine.tissue.synthetic import draw_tile, save_tile

    folder = tmp_path_factory.mktemp("tiles")
    for seed in range(12):
        label = "malignant" if seed % 2 else "benign"
        (folder / label).mkdir(exist_ok=True)
        save_tile(draw_tile(5000 + seed, bool(seed % 2), (350, 230)), folder / label / f"{seed}.png")
    return folder


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A benign and a malignant tile of the usual size, and a slide with the first around the second."""
    import numpy as np
    import tifffile

    from engine.tissue.synthetic import draw_tile, save_tile

    folder = tmp_path_factory.mktemp("drawn")
    benign, malignant = draw_tile(6000, False), draw_tile(6001, True)
    save_tile(benign, folder / "benign.png")
    save_tile(malignant, folder / "malignant.png")
    b, m, glass = benign.pixels, malignant.pixels, np.full_like(benign.pixels, 245)
    mosaic = np.vstack([np.hstack(row) for row in ((b, b, glass), (b, m, m), (b, b, glass))])
    for name, scale in (
        ("slide.tif", {"resolution": (12500, 12500), "resolutionunit": 3}),
        ("unscaled.tif", {}),
    ):
        with tifffile.TiffWriter(folder / name) as writer:
            writer.write(mosaic, tile=(256, 256), metadata=None, **scale)
            writer.write(mosaic[::2, ::2], tile=(256, 256), subfiletype=1, metadata=None)
    return folder


@cache
def released_keys(name):
    """The keys that a release printed in every row of a command that is too slow for `tests/release`."""
    files = Path(__file__).parent.glob("release/*/printed.json")
    steps = [step for file in files for step in json.loads(file.read_bytes())["steps"]]
    slow = [step for step in steps if step["group"] == "slow" or " train " in step["line"]]
    own = [step["rows"] for step in slow if step["line"].split()[:2] == name.split()]
    return {key for rows in own for key in set.intersection(*map(set, rows))}


@pytest.fixture
def command(capsys):
    """Runs `evidia … --json`, and gives its exit code, its rows and its standard error."""
    from cli.app import run

    def call(*arguments):
        code = run([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert "Traceback" not in err and "unexpected" not in err
        rows = [json.loads(line) for line in out.splitlines()]
        if code == 0 and rows and "--no-cross-validate" not in arguments:  # Which prints no figures.
            assert not released_keys(" ".join(map(str, arguments[:2]))) - set(rows[0])
        return code, rows, err

    return call


@pytest.fixture
def earned(monkeypatch):
    """Stored tissue results read as if their model had earned `ok`."""
    monkeypatch.setattr("engine.workflows.tissue.runs.earns_ok", lambda *_: True)


@pytest.fixture
def real_backbone(home):
    """Lends the test's home the backbone that the user has fetched."""
    if FETCHED is None:
        pytest.skip("the default backbone has not been fetched")
    (home / "data").mkdir(exist_ok=True)
    if sys.platform == "win32":
        shutil.copytree(FETCHED, home / "data" / "backbones" / FETCHED.name)
    else:
        (home / "data" / "backbones").symlink_to(FETCHED.parent)
