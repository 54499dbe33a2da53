"""Files past a limit, and files from a stranger. docs/formats.md states what these tests hold."""

import base64
import io
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image

from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.learning.backbone_files import fetch_backbone, find_backbone
from engine.learning.backbone_folder import check_backbone
from engine.project import shares
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.database import uri_of
from engine.project.entries import FileState
from engine.project.project import Project
from tests import made_case

SERVER = "//server.invalid/scans"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_every_reader_refuses_past_its_limit_under_a_memory_cap(tmp_path):
    from tests.bombs import BOMBS

    command = [sys.executable, "-m", "tests.bombs", tmp_path]
    ran = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    said = dict(map(json.loads, ran.stdout.splitlines()))
    assert {name: said.get(name) for name, (_, why) in BOMBS.items() if why not in said.get(name, "")} == {}


@pytest.fixture
def folder(tmp_path):
    with Project.create(tmp_path / "project") as project:
        made_case.add_tissue(project, "tile.png")
    return project.folder


def alter(folder, script):
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection:
        connection.executescript(script)


@pytest.fixture
def looked_at(monkeypatch):
    """The paths on the made-up server that were asked about. No such question reaches the system."""
    paths, real = [], os.stat

    def stat(path, **options):
        if not str(path).startswith("//"):
            return real(path, **options)
        paths.append(str(path))
        raise FileNotFoundError(2, "No such file")

    monkeypatch.setattr(os, "stat", stat)
    return paths


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("CREATE TRIGGER t AFTER UPDATE ON image BEGIN DELETE FROM annotation; END", "the trigger t"),
        (
            "DROP TABLE profile; CREATE VIEW profile AS WITH RECURSIVE n(name, mpp) AS"
            " (SELECT 1, 1 UNION ALL SELECT name + 1, 1 FROM n) SELECT * FROM n",
            "the table profile",
        ),
        ("ALTER TABLE image ADD COLUMN x AS (zeroblob(999999999))", "the table image"),
    ],
)
def test_a_project_runs_no_sql_of_its_own(folder, script, named, read_only):
    alter(folder, script)
    with pytest.raises(EvidiaError, match=named):
        Project.open(folder, read_only)


@pytest.mark.parametrize(
    "wkb",
    ["010700000001000000" * 300_000 + "010700000000000000", "0102000000ffffffff"],
    ids=["nested", "long"],
)
def test_a_stored_outline_is_looked_at_before_it_is_built(folder, wkb):
    with Project.open(folder) as project:
        project.annotations.apply(1, Edit("Draw", added=(Annotation(shapely.Point(1, 1), Shape.POINTS),)))
        project.runs.start(1, "key", "ab", {"region": shapely.box(0, 0, 1, 1).wkb_hex}, 1)
    alter(
        folder,
        f"UPDATE annotation SET geometry = x'{wkb}'; UPDATE run SET plan = json_object('region', '{wkb}')",
    )
    with Project.open(folder) as project:
        for read in (project.annotations.load, project.runs.latest):
            with pytest.raises(EvidiaError, match="outline in the project is damaged"):
                read(1)


def test_an_analysts_own_views_and_statistics_do_no_harm(folder):
    alter(folder, "CREATE VIEW v AS SELECT name FROM image; CREATE TABLE mine (a); ANALYZE")
    with Project.open(folder) as project:
        assert project.check() == []


@pytest.mark.parametrize("name", ["project.sqlite-wal", "project.sqlite-shm", "project.lock"])
def test_a_project_writes_through_no_link(folder, tmp_path, link, name):
    (outside := tmp_path / "thesis").write_text("mine")
    (folder / name).unlink(missing_ok=True)
    link(folder / name, outside)
    with pytest.raises(EvidiaError, match="is a link"):
        Project.open(folder)
    assert outside.read_text() == "mine"


@pytest.mark.parametrize("name", ["reports", "backups", "cache", "models"])
def test_a_purge_deletes_through_no_link(command, folder, tmp_path, link, name):
    (outside := tmp_path / "mine" / "no-case.pdf").parent.mkdir()
    outside.write_text("mine")
    link(folder / name, outside.parent)
    assert "is a link" in command("project", "purge", folder, "--image", "tile", "--yes")[2]
    assert outside.exists()


def test_a_journal_that_names_another_file_is_not_played_back(folder, tmp_path):
    (outside := tmp_path / "thesis").write_text("mine")
    magic, name = bytes.fromhex("d9d505f920a163d7"), bytes(outside)
    record = name + len(name).to_bytes(4) + sum(name).to_bytes(4) + magic
    (folder / "project.sqlite-journal").write_bytes(magic + bytes(600) + record)
    with pytest.raises(EvidiaError, match="not written by Evidia"):
        Project.open(folder)
    assert outside.exists()


def test_a_project_leads_to_no_file_server_until_the_user_has_chosen_a_file_there(folder, looked_at):
    alter(folder, f"UPDATE image SET path = '{SERVER}/a.png', relative_path = '{SERVER}/b.png'")
    with Project.open(folder) as project:
        (entry,) = project.images.all()
        assert project.images.state(entry) is FileState.MISSING and "file server" in project.check()[0]
        copy = project.backup()
    assert looked_at == []
    shares.allow(r"\\SERVER.invalid\other\c.png")
    for each in (folder, copy):
        with Project.open(each) as project:
            assert project.images.all()[0].path == Path(f"{SERVER}/a.png")


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        (r"C:\scans\a.svs", True),
        (r"\\?\C:\scans\a.svs", True),
        (r"\\HOME\scans\a.svs", True),
        (r"\\?\UNC\other\scans\a.svs", False),
        (r"\??\UNC\other\scans\a.svs", False),
        (r"/\other/scans/a.svs", False),
        (r"\\.\pipe\a", False),
    ],
)
def test_windows_paths(path, allowed):
    assert shares.may_look_at(path, PureWindowsPath(r"\\home\projects\study")) == allowed


def test_a_project_on_a_share_has_a_uri_that_sqlite_takes():
    assert uri_of(PureWindowsPath(r"\\home\projects\p.sqlite")) == "file:////home/projects/p.sqlite"
    assert uri_of(PureWindowsPath(r"C:\a b\p.sqlite")) == "file:///C:/a%20b/p.sqlite"


def test_a_stored_name_never_becomes_a_path(command, folder, tmp_path):
    alter(
        folder,
        "INSERT INTO specimen VALUES (1, '../../x', '', '', '', NULL);"
        "UPDATE image SET name = '../../y.png', case_id = 1",
    )
    before = set(tmp_path.rglob("*"))
    assert command("project", "report", folder)[0] == 0
    assert all(path.is_relative_to(folder) for path in set(tmp_path.rglob("*")) - before)


def test_a_report_shows_no_label_of_a_slide(command, tmp_path):
    """A label often bears the patient's name. This one, and the overview that includes it, are pure green."""
    tissue = np.full((512, 1024, 3), (230, 150, 200), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(tissue, tile=(256, 256), description="Aperio Image Library|MPP = 0.5", metadata=None)
        file.write(tissue[::4, ::4], description="Aperio Image Library", metadata=None)
        for kind, name in ((1, "label"), (9, "macro")):
            green = np.full_like(tissue, (0, 255, 0))
            file.write(green, subfiletype=kind, description=f"Aperio\n{name} 1024x512", metadata=None)
    assert {"label", "macro"} <= set(openslide.OpenSlide(tmp_path / "a.svs").associated_images)
    with Project.create(tmp_path / "p") as project:
        made_case.judge_tissue(project, project.images.add(tmp_path / "a.svs"), [0.9, 0.2])
    html = Path(command("project", "report", project.folder, "--full")[1][0]["html"]).read_text(
        encoding="utf-8"
    )
    pictures = re.findall(r'base64,([^"]+)', html)
    assert len(pictures) > 1
    for picture in pictures:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))), int)
        assert np.abs(pixels - (0, 255, 0)).sum(axis=2).min() > 100


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes in folders here")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(EvidiaError, match="not a file"):
        open_image(tmp_path / "a.png")


@pytest.mark.parametrize(
    "name", ["..", ".", "", "../..", f"{SERVER}/model", "a\0b", "a" * 5000], ids=lambda n: repr(n[:9])
)
def test_the_backbone_that_a_card_names_leads_nowhere(name, home, looked_at, monkeypatch):
    def download(*_, **__):
        raise ValueError("not a repository")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    (kept := home / "data" / "backbones" / "other" / "config.json").parent.mkdir(parents=True)
    kept.touch()
    assert find_backbone(name) is None
    with pytest.raises(EvidiaError):
        fetch_backbone(name)
    assert kept.exists() and looked_at == []


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"_attn_implementation_internal": "someone/kernel"}, "outside the folder"),
        ({"backbone_config": {"backbone": "someone/model"}}, "outside the folder"),
        ({"transformers_weights": "adapter_model.bin"}, "outside the folder"),
        ({"depths": [3, 10**6]}, "over the limit"),
        ([], "not a readable"),
    ],
)
def test_a_backbone_loads_nothing_but_its_own_weights(tmp_path, config, cause):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(EvidiaError, match=cause):
        check_backbone(tmp_path)
