import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.folders import data_folder
from engine.learning.card import About
from engine.learning.model_folder import STARTERS, open_model, save_model
from engine.project import entries
from tests.ontology.owl import annotation, note, rule, write

REGISTRATION = """    TOY = "toy", "spot", "toy image", "mdi6.cube"\n"""

# Evidia, with that one line more in `Kind` and the toy's folder among the workflows, runs each command.
_COMMANDS = """
import json, sys
from pathlib import Path
import engine.project, engine.workflows
engine.project.__path__.insert(0, sys.argv[1])
engine.workflows.__path__.append(sys.argv[2])
from cli.app import run
from engine.project.project import Project
from engine.workflows.admin.catalogue import read_catalogue
for arguments in json.loads(sys.argv[3]):
    if arguments[0] == "the window's list":
        with Project.open(Path(arguments[1])) as project:
            for each in read_catalogue(project):
                print(json.dumps([each.entry.kind, each.status, each.finding.text]))
    else:
        assert not run([*arguments, "--json"]), arguments
    print("done", flush=True)
"""


SHADES = [
    annotation("http://evidia.invalid/vocabulary#formatVersion", "1"),
    note("Spot", role="subject", wording="spot"),
    note("has", role="present"),
    note("Tone", weight=0.5, position=1),
    note("Depth", weight=0.5, position=2),
    *(f"ClassAssertion(Tone {each})" for each in ("bright", "dim")),
    *(f"ClassAssertion(Depth {each})" for each in ("grey", "black")),
    note("dim", positive="true"),
    note("black", positive="true"),
    note("light", severity=1),
    note("dark", severity=2),
    note("brightness", wording="has the brightness"),
    # The shorthand takes a word in lower case for an individual.
    *(f'<Declaration><Class IRI="#{each}"/></Declaration>' for each in ("light", "dark")),
    rule("day", "Spot(?s) ^ :has(?s, bright) -> Light(?s)").replace("#Light", "#light"),
    rule("night", "Spot(?s) ^ :has(?s, dim) -> Dark(?s)").replace("#Dark", "#dark"),
]


@pytest.fixture(autouse=True)
def starters():
    own = {"engine": "toy", "about": About(name="Shades"), "classes": ["light", "dark"], "positive": "dark"}
    card = open_model(STARTERS / "records-wdbc").card.model_copy(
        update=own | {"counts": {"light": 1, "dark": 1}}
    )
    save_model(data_folder() / "shades", card, {"unused": np.zeros(1)})
    write(data_folder() / "shades.owl", *SHADES)


def run_with_toy(folder, *commands):
    source = inspect.getsource(entries).replace("    RECORDS = ", REGISTRATION + "    RECORDS = ")
    (folder / "entries.py").write_text(source, encoding="utf-8")
    asked = [
        sys.executable,
        "-c",
        _COMMANDS,
        folder,
        Path(__file__).parent,
        json.dumps(commands, default=str),
    ]
    done = subprocess.run(asked, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert done.returncode == 0, done.stderr
    return [[json.loads(line) for line in out.splitlines()] for out in done.stdout.split("done\n")[:-1]]


def test_an_engine_registered_in_one_line_is_listed_analysed_reviewed_reported_and_purged(tmp_path):
    Image.new("RGB", (64, 48), (40, 40, 40)).save(tmp_path / "night.png")
    project = tmp_path / "project"

    _, _, models, analysed, listed, queue, _, verdicts, reported, _, left, verdicts_left = run_with_toy(
        tmp_path,
        ["project", "create", project],
        ["project", "add", project, tmp_path / "night.png", "--kind", "toy", "--case", "T-1"],
        ["models", "list"],
        ["project", "analyse", project],
        ["the window's list", project],
        ["review", "list", project, "--kind", "toy"],
        ["review", "give", project, "night.png", "light", "--reviewer", "Ada"],
        ["review", "verdicts", project],
        ["project", "report", project, "--full", "--out", tmp_path / "reports"],
        ["project", "purge", project, "--case", "T-1", "--yes"],
        ["project", "list", project],
        ["review", "verdicts", project],
    )

    assert [row["title"] for row in models if row["engine"] == "toy"] == ["Shades"]
    assert [row["label"] for row in analysed] == ["dark"]
    assert listed == [["toy", "review", "dark"]]
    assert [(row["label"], row["choices"]) for row in queue] == [("dark", ["light", "dark"])]
    assert [(row["verdict"], row["model"]["label"]) for row in verdicts] == [("light", "dark")]
    page = (tmp_path / "reports" / "case-T-1.html").read_text(encoding="utf-8")
    assert len(reported) == 1
    assert all(words in page for words in ("toy image", "It looks dark", "reviewed: 1 light (Ada)", "Shades"))
    assert left == verdicts_left == []
    assert not any(b"night.png" in file.read_bytes() for file in project.rglob("*") if file.is_file())


def test_an_engine_with_a_knowledge_base_has_its_own_parameters_proposals_and_rules(tmp_path):
    """At dusk the network wrongly says “light”, and the rules are right."""
    shades = [20, 21, 22, 23, 24, *range(140, 147), *range(235, 243)]
    (tmp_path / "images").mkdir()
    for shade in shades:
        Image.new("L", (64, 48), shade).save(tmp_path / "images" / f"{shade}.png")
    sheet = [f"{shade}.png,{'dark' if shade < 200 else 'light'}" for shade in shades]
    (tmp_path / "verdicts.csv").write_text("\n".join(["image,verdict", *sheet]), encoding="utf-8")
    project, other, file, toy = tmp_path / "one", tmp_path / "other", tmp_path / "sent", ("--kind", "toy")
    steps = {
        "create": ["project", "create", project],
        "add": ["project", "add", project, tmp_path / "images", *toy],
        "analyse": ["project", "analyse", project],
        "import": ["review", "import", project, tmp_path / "verdicts.csv", "--reviewer", "Ada"],
        "set cells": ["review", "set", project, "kr=0.6"],
        "parameters": ["review", "parameters", project, *toy],
        "propose": ["review", "propose", project, *toy],
        "reject": ["review", "reject", project, "retrain", *toy],
        "apply": ["review", "apply", project, "kr", *toy],
        "propose again": ["review", "propose", project, *toy],
        "rule": ["review", "rule", project, "haze", "--if", "brightness<0.93", "--then", "dark", *toy],
        "cell rules": ["review", "rules", project],
        "pack": ["review", "pack", project, file],
        "revert": ["review", "revert", project, "2"],
        "reverted rules": ["review", "rules", project, *toy],
        "history": ["review", "history", project, *toy],
        "create other": ["project", "create", other],
        "unpack": ["review", "unpack", other, file],
        "received rules": ["review", "rules", other, *toy],
        "received": ["review", "history", other, *toy],
        "received cells": ["review", "history", other],
    }
    out = dict(zip(steps, run_with_toy(tmp_path, *steps.values()), strict=True))

    def names(step, key="name"):
        return [row[key] for row in out[step]]

    assert names("parameters") == ["kr", "a", "w1", "w2", "m1", "m2", "y1", "y2"]
    assert (out["parameters"][0]["value"], out["parameters"][0]["set"]) == (0.75, False)
    proposed = {row["id"]: row["evidence"] for row in out["propose"]}
    assert "retrain" in proposed and not {"retrain", "kr"} & {*names("propose again", "id")}
    assert proposed["kr"].startswith("The rules were right in 20 of the 20 reviewed spots")
    (applied,), (edited,) = out["apply"], out["rule"]
    assert (applied["change"], applied["set"]) == (
        "Set the trust in the rules from 0.75 to 0.93 (toy)",
        {"kr": 0.93},
    )
    assert applied["effect"]["on"] == "20 reviewed spots"
    assert (edited["spots"], edited["flips"], edited["accuracy"]) == (20, 3, [1, 0.85])
    assert "haze" not in names("cell rules")

    assert names("reverted rules") == ["day", "night"] and out["revert"][0]["set"] == {"kr": 0.6}
    assert names("history", "set") == [{}, {}, {"kr": 0.93}, {"kr": 0.93}, {}]
    assert names("history", "knowledge") == [*3 * ["shades.owl"], "shades.owl (edited)", "shades.owl"]
    assert out["revert"][0]["effect"]["accuracy"] == [0.85, 1]

    assert sorted(names("received rules")) == ["day", "haze", "night"]
    assert (out["received"][-1]["set"], out["received cells"][-1]["set"]) == ({"kr": 0.93}, {"kr": 0.6})
    assert "Set the trust in the rules from 0.75 to 0.93 (toy)." in out["unpack"][0]["changes"]
