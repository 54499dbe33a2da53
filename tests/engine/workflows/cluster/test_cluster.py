"""A real scheduler and two worker processes on loopback, shared by these tests."""

import importlib
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image

import engine
from engine.errors import Aborted, Cancelled
from engine.jobs import Job
from engine.learning.model_folder import STARTERS
from engine.project.entries import Kind
from engine.project.project import Project
from engine.tissue.library import SYNTHETIC, choose_model
from engine.workflows.core.cluster import connecting
from engine.workflows.core.service import service_of
from engine.workflows.core.worker_pool import IN_PROCESS
from engine.workflows.records import reasons
from engine.workflows.tissue import analysis, prediction, runs
from tests import made_nuclei, made_strokes

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")

from engine.workflows.core.cluster import dispatch, link, local, model_copies  # noqa: E402

ROOT = Path(engine.__file__).parents[1]
MODELS = {Kind.NUCLEI: "nuclei-breast", Kind.CELLS: "cells-synthetic"}


def sabotage(folder):
    """Workers note each tile that they begin. A file named so, or a tile that a test names, kills them.

    They cannot read a model below a folder called `unshared`, as if it lay on the coordinator's own disk.
    """

    class Sabotage(distributed.WorkerPlugin):  # Local, so that it is pickled whole.
        def setup(self, worker):
            from engine.learning import model_folder
            from engine.workflows.core import worker_pool
            from engine.workflows.tissue import analysis

            judge, open_specimen = analysis._judge, worker_pool.open_specimen

            def judging(model, source, index, tile):
                with (folder / "begun").open("a") as begun:
                    begun.write(f"{source.path.name} {index}\n")
                if (order := folder / f"die at {index}").exists():
                    order.unlink()
                    psutil.Process().kill()
                return judge(model, source, index, tile)

            def opening(path):
                return psutil.Process().kill() if "lethal" in path.name else open_specimen(path)

            def reading(path, name, read=model_folder._read):
                return read(Path(os.devnull) if "unshared" in path.parts else path, name)

            analysis._judge, worker_pool.open_specimen, model_folder._read = judging, opening, reading

    return Sabotage()


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    return tmp_path_factory.mktemp("orders")


@pytest.fixture(scope="module")
def client(orders):
    import dask

    with mock.patch.dict(os.environ, EVIDIA_HOME=str(orders)), mock.patch.object(local, "CPU_COUNT", 2):
        for name in local._THREAD_COUNTS:
            os.environ.pop(name, None)
        with local.local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as made:
            made.register_plugin(sabotage(orders))
            keys = cluster.security
            tls = {"ca-file": keys.tls_ca_file, "client.cert": keys.tls_client_cert}
            tls["client.key"] = keys.tls_client_key
            with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
                yield made


@pytest.fixture
def address(client, orders, monkeypatch):
    monkeypatch.setattr(
        runs, "STEPS", replace(analysis.STEPS, per_task=2)
    )  # The slide's 7 tiles are 4 tasks.
    (orders / "begun").write_text("")
    client.wait_for_workers(2)
    return client.scheduler.address


@pytest.fixture
def pool(address, client):
    with closing(link.Link(client, print, patience=120)) as connection:
        yield dispatch.Cluster(connection)


@pytest.fixture
def sent(monkeypatch):
    """The tasks that go to workers."""
    tasks, send = [], link.Link.send
    monkeypatch.setattr(link.Link, "send", lambda self, task, at: tasks.append(task) or send(self, task, at))
    return tasks


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """A slide of glass. It needs no model, so a worker need not load torch for it."""
    return save_slide(tmp_path_factory.mktemp("blank") / "blank.tif", np.full((512, 512, 3), 245, np.uint8))


def save_slide(path, pixels, mpp=0.8):
    with tifffile.TiffWriter(path) as writer:
        writer.write(pixels, tile=(256, 256), metadata=None, resolution=(1e4 / mpp,) * 2, resolutionunit=3)
        writer.write(pixels[::2, ::2], tile=(256, 256), subfiletype=1, metadata=None)
    return path


def new_project(folder, *files):
    project = Project.create(folder)
    for file in files:
        project.images.add(file)
    return project


def analyse(project, pool, job=None):
    found = runs.analyse_project(job or Job(), project, project.images.all(), SYNTHETIC, pool=pool)
    return [each.finding for each in found]


def stored(project, kind=None):
    return [
        (
            run.key,
            run.plan,
            [(row, project.runs.explanation(run.id, row.index)) for row in project.runs.tiles(run.id)],
        )
        for entry in project.images.all()
        for run in project.runs.for_image(entry.id, kind)
    ]


@contextmanager
def one_thread():
    """As each of the workers has, so that results can be compared bit for bit."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def files(drawn):
    return drawn / "malignant.png", drawn / "slide.tif", drawn / "unscaled.tif", drawn / "benign.png"


@pytest.fixture(scope="module")
def by_one_process(files, tmp_path_factory):
    with new_project(tmp_path_factory.mktemp("alone") / "project", *files) as project, one_thread():
        findings = analyse(project, IN_PROCESS)
        assert [each.tiles for each in findings] == [1, 7, 0, 1] and findings[2].status == "error"
        return findings, stored(project)


def begun(orders, name):
    lines = (line.split() for line in (orders / "begun").read_text().splitlines())
    return sorted(int(index) for file, index in lines if file == name)


def test_local_workers_listen_on_loopback_only_and_serve_no_pages(client, address):
    workers = client.scheduler_info()["workers"]
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    listening = {f"tls://{each.laddr.ip}:{each.laddr.port}" for each in sockets if not each.raddr}
    assert listening == {address, *workers, *(worker["nanny"] for worker in workers.values())}
    assert len(listening) == 5 and {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_local_workers_refuse_whoever_lacks_this_runs_key(address):
    with pytest.raises((OSError, RuntimeError)):
        distributed.Client(
            address, security=distributed.Security.temporary(), timeout=1, set_as_default=False
        )


def test_a_slide_that_kills_its_workers_does_not_end_the_batch(pool, blank, tmp_path):
    paths = [shutil.copy(blank, tmp_path / name) for name in ("a.tif", "lethal.tif", "b.tif", "c.tif")]
    found = [each.finding for each in prediction.diagnoses(Job(), paths, SYNTHETIC, pool=pool)]
    assert [each.status for each in found] == ["unusable", "error", "unusable", "unusable"]
    assert "lethal.tif: every worker that tried it died" in found[1].notes[0]


def test_a_worker_killed_in_mid_slide_loses_and_doubles_nothing(
    pool, files, by_one_process, orders, tmp_path
):
    (orders / "die at 2").touch()  # The second of its task, so a finished tile dies with it.
    with new_project(tmp_path / "project", *files) as project:
        assert (analyse(project, pool), stored(project)) == by_one_process
        assert project.check() == []
    tiles = begun(orders, "slide.tif")
    again = {at for at in tiles if tiles.count(at) > 1}
    assert not (orders / "die at 2").exists() and again > {2}


def test_a_stopped_batch_resumes(address, files, by_one_process, orders, tmp_path, command, client):
    with (
        new_project(tmp_path / "project", *files) as project,
        connecting.connected(None, address, print) as pool,
    ):
        with pytest.raises(Cancelled):
            analyse(project, pool, Job(is_cancelled=lambda: any(r.done for r in project.runs.for_image(2))))
        kept = project.runs.finished(project.runs.latest(2).id)
    assert 0 < len(kept) < 7
    while any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.05)
    (orders / "begun").write_text("")
    code, rows, _ = command(
        "project", "analyse", project.folder, "--model", SYNTHETIC, "--scheduler", address
    )
    assert code == 1 and [row["label"] for row in rows] == ["malignant", "malignant", None, "benign"]
    assert begun(orders, "slide.tif") == sorted(set(range(7)) - kept) and not begun(orders, "malignant.png")
    with Project.open(project.folder) as project:
        assert stored(project) == by_one_process[1]


def test_predict_prints_and_writes_what_one_process_does(address, drawn, command, tmp_path, monkeypatch):
    monkeypatch.chdir(drawn)  # The workers are elsewhere.
    (tmp_path / "cut.png").write_bytes((drawn / "benign.png").read_bytes()[:5000])
    asked = ("tissue", "predict", "benign.png", "gone.png", tmp_path / "cut.png", "unscaled.tif")
    asked += ("--model", SYNTHETIC, "--out", tmp_path)
    with one_thread():
        alone = command(*asked)[:2], (tmp_path / "results.jsonl").read_text()
    assert [row["status"] for row in alone[0][1]] == ["ok", "error", "error", "error"]
    assert (command(*asked, "--scheduler", address)[:2], (tmp_path / "results.jsonl").read_text()) == alone


def test_cells_are_those_of_one_process(address, command, tmp_path):
    from engine.cells.synthetic import draw_field, save_field

    field, points = tmp_path / "field.png", tmp_path / "points.csv"
    save_field(draw_field(1_000_001, 1, (400, 400)), field)
    points.write_text("path,x,y\nfield.png,200,200\nfield.png,900,900\n")
    with Project.create(tmp_path / "project") as project:
        project.images.add(field, kind=Kind.CELLS)
    for asked in (("cells", "predict", field), ("cells", "predict", "--points", points)):
        with one_thread():
            alone = command(*asked)[:2]
        assert alone[1][0]["label"] and command(*asked, "--scheduler", address)[:2] == alone
    with mock.patch("engine.workflows.cells.analysis._loaded", side_effect=AssertionError):
        code, rows, _ = command("project", "analyse", project.folder, "--scheduler", address)
    assert code == 0 and rows[0]["label"] and rows == command("project", "results", project.folder)[1]


@pytest.fixture(scope="module")
def specimens(tmp_path_factory):
    """For each engine, a slide of three pieces, a photograph that is cut short, and a sound photograph."""
    from engine.cells.synthetic import draw_field

    folder, smear = tmp_path_factory.mktemp("specimens"), draw_field(1_000_002, 2, (700, 200)).pixels
    glass = np.full((200, 1600, 3), 244, np.uint8)
    pictures = {
        Kind.NUCLEI: (made_nuclei.drawn_section(2200, 130).pixels, 0.5),
        Kind.CELLS: (np.hstack([smear, glass, smear[::-1], glass, smear[:, ::-1]]), 0.25),
        Kind.REGIONS: (np.asarray(Image.open(made_strokes.draw_section(folder / "a.png"))), made_strokes.MPP),
    }
    for kind, (pixels, mpp) in pictures.items():
        (own := folder / kind).mkdir()
        save_slide(own / "a.tif", pixels, mpp)
        for name, part in (("b.png", pixels[:, 100:400]), ("c.png", pixels[:, 200:600])):
            Image.fromarray(part).save(own / name, dpi=(25_400 / mpp,) * 2)
        os.truncate(own / "b.png", 5000)
    return folder


def piece_a_task(monkeypatch, kind):
    steps = importlib.import_module(f"engine.workflows.{kind}.analysis").STEPS
    monkeypatch.setitem(vars(steps), "per_task", 1)


def bundles(sent):
    return sum(task.bundle is not None for task in sent)


@pytest.mark.parametrize("asked", ["nuclei detect --outlines", "nuclei summary", "cells screen"])
def test_a_slide_split_among_workers_prints_as_in_one_process(
    address, specimens, command, monkeypatch, sent, asked
):
    kind = Kind(asked.split()[0])
    piece_a_task(monkeypatch, kind)
    model = shutil.copytree(STARTERS / MODELS[kind], specimens / "unshared" / kind, dirs_exist_ok=True)
    asked = (*asked.split(), specimens / kind, "--model", model)
    with one_thread():
        code, rows, err = command(*asked)
    assert code == 1 and "b.png" in err and rows[-1].get("status") not in ("error", "unusable")
    assert command(*asked, "--scheduler", address)[:2] == (code, rows) and bundles(sent) == 3


@pytest.mark.parametrize("kind", [Kind.NUCLEI, Kind.CELLS, Kind.REGIONS])
def test_a_project_is_stopped_and_resumed_on_workers_with_the_results_of_one_process(
    address, pool, specimens, command, monkeypatch, sent, tmp_path, kind
):
    piece_a_task(monkeypatch, kind)
    with Project.create(tmp_path / "alone") as project:
        for file in sorted((specimens / kind).iterdir()):
            project.images.add(file, Kind.CELLS if kind is Kind.CELLS else Kind.TISSUE)
        if kind is Kind.REGIONS:  # Their model is taught on the spot, and lies only in the project.
            made_strokes.paint(
                project, project.images.get(1), *map(made_strokes.stroke, ("malignant", "stroma"))
            )
    folder = shutil.copytree(project.folder, tmp_path / "unshared")
    options = ("--kind", kind, *(("--model", MODELS[kind]) if kind in MODELS else ()))
    with one_thread():
        alone = command("project", "analyse", project.folder, *options)[:2]
    assert [row["image"] for row in alone[1] if row["status"] == "error"] == ["b.png"]

    with Project.open(folder) as shared, pytest.raises(Cancelled):
        job = Job(is_cancelled=lambda: any(run.done for run in shared.runs.for_image(1, kind)))
        entries = [entry.for_engine(kind) for entry in shared.images.all()]
        service_of(kind).analyse(job, shared, entries, MODELS.get(kind), None, pool)
    sent.clear()
    assert command("project", "analyse", folder, *options, "--scheduler", address)[:2] == alone
    assert bundles(sent) == 2  # The first of the three had been stored.
    with Project.open(folder) as shared, Project.open(project.folder) as project:
        assert stored(shared, kind) == stored(project, kind) and len(stored(shared, kind)[0][2]) == 3


def test_workers_explain_a_tables_rows_as_one_process_does(address, command, monkeypatch, sent, tmp_path):
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    rows = [[f"patient-{at}", *data.data[at]] for at in range(16, 23)]
    rows[2][1:], rows[4][3] = [""] * 30, "lost"
    table = tmp_path / "patients.csv"
    table.write_text("\n".join(",".join(map(str, row)) for row in [["id", *data.feature_names], *rows]))
    monkeypatch.setitem(vars(reasons.STEPS), "per_task", 3)
    alone = command("records", "predict", table, "--explain")[:2]
    assert [at for at, row in enumerate(alone[1]) if "reasons" not in row] == [2] and len(alone[1]) == 7
    assert command("records", "predict", table, "--explain", "--scheduler", address)[:2] == alone
    assert len(sent) == 3 and b"patient-" not in pickle.dumps(sent)
    _, rows, err = command("records", "predict", table, "--scheduler", address)
    assert rows == command("records", "predict", table)[1] and "No worker was needed" in err


def test_the_workers_share_the_cores(client):
    def threads():
        import cv2

        return os.environ["OMP_NUM_THREADS"], cv2.getNumThreads()

    assert list(client.run(threads).values()) == [("1", 1), ("1", 1)]


def test_the_coordinator_holds_only_a_few_images_of_a_long_batch(pool, client, blank):
    request, foreseen, held = analysis.Request(blank, choose_model(SYNTHETIC)), [], []
    earlier = set(client.futures)
    turns = pool.turns(analysis.STEPS, range(30), lambda item: foreseen.append(item) or request)
    for item, analyse_it in turns:
        (plan,) = analyse_it(Job(), request)
        held.append(max(len(foreseen) - item, len(set(client.futures) - earlier)))
    assert plan.tiles == 0 and len(held) == 30 and 2 < max(held) <= 2 * dispatch.AHEAD + 2


def test_a_wrong_forecast_costs_only_time(pool, blank):
    foreseen = analysis.Request(blank, choose_model(SYNTHETIC), mpp=0.5)
    for _, analyse_it in pool.turns(analysis.STEPS, [1], lambda _: foreseen):
        assert [next(analyse_it(Job(), replace(foreseen, mpp=mpp))).mpp for mpp in (0.7, 0.5)] == [0.7, 0.5]


def test_a_worker_of_another_version_is_named(address, pool, drawn, command, monkeypatch):
    theirs = engine.__version__
    monkeypatch.setattr(engine, "__version__", "99.0")
    code, rows, err = command("tissue", "predict", drawn / "benign.png", "--scheduler", address)
    assert (code, rows) == (1, []) and "This is Evidia 99.0, but the worker tls://127.0.0.1:" in err
    with pytest.raises(Aborted, match=f"the worker on .* has {theirs}"):  # As one that joins later.
        list(prediction.diagnoses(Job(), [drawn / "benign.png"], pool=pool))


def test_a_worker_without_evidia_is_named(address, client, drawn, command):
    def swap(name="engine.workflows.core.cluster.tile_task"):
        sys.modules[name], sys.hidden = getattr(sys, "hidden", None), sys.modules[name]

    client.run(swap)
    code, _, err = command("tissue", "predict", drawn / "benign.png", "--scheduler", address)
    client.run(swap)
    assert code == 1 and f"does not have Evidia {engine.__version__}" in err


def test_a_worker_without_the_model_or_backbone_stops_the_batch(pool, drawn, tmp_path):
    made = prediction.diagnoses(
        Job(), [drawn / "benign.png"], shutil.copytree(STARTERS / SYNTHETIC, tmp_path / "mine"), pool=pool
    )
    (tmp_path / "mine" / "weights.safetensors").write_bytes(b"another model's")
    with pytest.raises(Aborted, match=r"mine: the worker on .* does not have this model"):
        list(made)
    with pytest.raises(Aborted, match=r"does not run on the worker on .* is not on this machine"):
        list(prediction.diagnoses(Job(), [drawn / "benign.png"], "tissue-backbone", pool=pool))


def test_a_worker_finds_its_own_copy_of_a_starter_model(pool, drawn, tmp_path, monkeypatch):
    elsewhere = shutil.copytree(STARTERS / SYNTHETIC, tmp_path / "unshared" / SYNTHETIC)
    monkeypatch.setattr(link, "STARTERS", elsewhere.parent)
    made = prediction.diagnoses(Job(), [drawn / "benign.png"], elsewhere, pool=pool)
    assert [each.finding.label for each in made] == ["benign"]


def test_a_model_is_sent_to_workers_that_lack_it_and_deleted_afterwards(address, client, drawn, tmp_path):
    def received():
        return [
            folder for own in client.run(lambda: model_copies._received).values() for folder in own.values()
        ]

    mine = shutil.copytree(STARTERS / SYNTHETIC, tmp_path / "unshared" / "mine")
    with connecting.connected(None, address, print) as pool:
        made = prediction.diagnoses(Job(), [drawn / "benign.png"], mine, pool=pool)
        assert [each.finding.label for each in made] == ["benign"]
        assert len(copies := received()) == 2 and all(map(Path.is_dir, copies))
    assert not received() and not any(map(Path.exists, copies))


@pytest.mark.parametrize(
    "change, said", [(Path.unlink, "cannot read it"), (Path.touch, "another file there")]
)
def test_a_worker_without_the_same_file_fails_that_file(pool, blank, tmp_path, monkeypatch, change, said):
    odd, stamp_of = shutil.copy(blank, tmp_path / "odd.tif"), dispatch.stamp_of

    def stamp_and_change(path):
        stamp = stamp_of(path)
        if path == odd:
            odd.write_bytes(b"")
            change(odd)
        return stamp

    monkeypatch.setattr(dispatch, "stamp_of", stamp_and_change)
    info = prediction.read_info(blank)
    monkeypatch.setattr(prediction, "read_info", lambda _: info)
    first, second = (each.finding for each in prediction.diagnoses(Job(), [odd, blank], pool=pool))
    assert said in first.notes[0] and "same paths" in first.notes[0] and second.status == "unusable"


def test_the_command_starts_and_ends_its_own_workers(blank, tmp_path):
    asked = [sys.executable, ROOT / "main.py", "tissue", "predict", blank, "--json", "--workers", "1"]
    scratch = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(asked, capture_output=True, text=True, env=scratch, timeout=300)
    assert done.returncode == 0 and '"status": "unusable"' in done.stdout
    assert "distributed" not in done.stderr and not list(tmp_path.iterdir())


def test_no_port_is_opened_unless_asked(blank):
    script = (
        "import sys; sys.addaudithook(lambda event, _: event == 'socket.bind' and sys.exit('a port'));"
        "from cli.app import run; assert run(['tissue', 'predict', sys.argv[1]]) == 0;"
        "assert 'distributed' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, blank], cwd=ROOT, check=True, timeout=300)


@pytest.mark.parametrize("typed", ["", "head", "inproc://a:1", "tcp://127.0.0.1:99999", "tcp://:8786"])
def test_what_is_no_address_is_refused(command, blank, typed):
    code, _, err = command("tissue", "predict", blank, "--scheduler", typed)
    assert code == 1 and "is not a scheduler's address" in err


def test_a_scheduler_that_is_not_there(command, blank, monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_S", 0.3)
    with socket.socket() as ours:  # Bound but not listening, so that the port is nobody else's.
        ours.bind(("127.0.0.1", 0))
        code, _, err = command("tissue", "predict", blank, "--scheduler", "{}:{}".format(*ours.getsockname()))
    assert code == 1 and "no scheduler could be reached" in err


def test_too_many_workers_and_a_missing_extra_are_explained(command, blank, monkeypatch):
    assert "is too many for" in command("tissue", "predict", blank, "--workers", 100_000)[2]
    monkeypatch.setitem(sys.modules, "distributed", None)
    code, _, err = command("tissue", "predict", blank, "--workers", 2)
    assert code == 1 and "need Evidia's `cluster` extra" in err
