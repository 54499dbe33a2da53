"""Proposals on held-out patients, exceptions, and undoing one change alone."""

import pytest

from engine.project.project import Project
from tests.made_large_nuclei import fill

LIMIT = "limit:Nuclear_size:nuclear_area"


@pytest.fixture
def review(command, tmp_path):
    with Project.create(tmp_path / "project") as project:
        fill(project, patients=4)

    def call(name, *arguments, refused=""):
        code, rows, errors = command("review", name, tmp_path / "project", *arguments, "--kind", "tissue")
        assert code == bool(refused) and refused in errors, errors
        return rows

    return call


def test_changes_that_were_accepted_together_are_undone_one_by_one(review):
    listed = [row for row in review("propose") if row["recommended"]]
    assert all(row["held_out"]["patients"] == 4 for row in listed)
    (made,) = review("apply")
    alarms = made["held_out"]["false_alarms"]["counts"]
    assert alarms[1] < alarms[0] and made["set"][LIMIT] == review("limits")[0]["value"] > 55
    assert len(review("undo", 2, "--dry-run")) == len(listed)
    review("set", "kr:rule7=0.9")
    later = made["set"] | {"kr:rule7": 0.9}
    (undone,) = review("undo", 2, "LIMIT1")
    assert undone["set"] == {key: later[key] for key in later if key != LIMIT}
    assert undone["change"].startswith("Undo version 2 for the limit of ")
    (undone,) = review("undo", 2, "rule8")
    assert undone["set"] == {key: later[key] for key in later if key not in (LIMIT, "kr:rule8")}
    assert "rule8" not in [row["name"] for row in review("rules")]
    review("undo", 2, "limit1", refused="has changed again")
    review("undo", 2, "rule1", refused="did not change")
    review("undo", 1, refused="changed nothing")
    review("undo", undone["version"])
    assert {row["name"]: row["kr"] for row in review("rules")}["rule8"] == later["kr:rule8"]


def test_a_benign_rule_decides_as_an_exception_and_follows_its_rule(review):
    def rules():
        return {row["name"]: row for row in review("rules")}

    review("set", "acc=0.5")
    (row,) = review("rule", "sparse", "--if", "enlarged no_glands crowding<1", "--then", "benign")
    assert not row["warnings"] and row["accuracy"][1] - row["accuracy"][0] == pytest.approx(3 / 16)
    assert rules()["sparse"]["record"] == {"fired": 12, "decided": 12, "reviewed": 12, "right": 12}
    assert rules()["rule2"]["record"]["decided"] == 52 and rules()["rule2"]["exceptions"] == ["sparse"]
    review("rule", "rule2", "--kr", "0,6")
    review("rule", "rule2", "--rename", "large nuclei")
    assert (rules()["large nuclei"]["kr"], rules()["large nuclei"]["exceptions"]) == (0.6, ["sparse"])
    assert review("set", "KR:large nuclei = 70%")[0]["set"]["kr:large nuclei"] == 0.7
    (row,) = review("rule", "sparse", "--exception-to", "none", "--dry-run")
    assert "can never decide" in row["warnings"][0]
    review("rule", "sparse", "--exception-to", "nothing", refused="no other rule of that name")
    review("rule", "sparse", "--kr", "2", refused="between 0 and 1")
    review("rule", "large nuclei", "--delete")
    assert "large nuclei" not in rules()["sparse"]["swrl"]
