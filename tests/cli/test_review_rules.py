import pytest

from ontology.knowledge import load
from tests import made_rules
from tests.made_rules import GAP, MISJUDGED


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return made_rules.project(tmp_path, monkeypatch)


@pytest.fixture
def review(command, folder):
    def call(name, *arguments):
        code, rows, errors = command("review", name, folder, *arguments)
        assert code == 0, errors
        return rows

    return call


def test_the_grid_offers_rules_that_take_effect(review, command, folder):
    def grid():
        return {" ".join(row["findings"]): row for row in review("grid")}

    before = grid()
    assert [len(before), sum(row["cells"] for row in before.values())] == [16, 8]
    assert before[MISJUDGED] | {"findings": None} == {
        "findings": None,
        "rr": "Sus-ASC-H",
        "rules": ["rule3b"],
        "cells": 6,
        "partial": 0,
        "experts": {"Non-ASC-H": 6, "Sus-ASC-H": 0, "ASC-H": 0},
        "offer": {"class": "Non-ASC-H", "supported": True},
    }
    assert before[GAP]["offer"] == {"class": "Non-ASC-H", "supported": False}
    assert sum(row["offer"] is not None for row in before.values()) == 4

    (tried,) = review("grid", MISJUDGED.upper(), "--then", "nilm", "--dry-run")
    assert (tried["version"], tried["flips"], tried["reviewed"]) == (None, 5, 7)
    assert tried["for_review"][0] - tried["for_review"][1] == 5 and grid() == before
    assert review("grid", *MISJUDGED.split(), "--then", "Non-ASC-H") == [tried | {"version": 3}]
    after = grid()
    assert [key for key in after if after[key]["rr"] != before[key]["rr"]] == [MISJUDGED]
    assert after[MISJUDGED]["offer"] is None
    assert [row["rr"] for row in command("project", "results", folder)[1]].count("Non-ASC-H") == 5
    review("revert", 2)
    assert grid() == before


def test_a_rule_is_added_changed_switched_and_deleted(review, command, folder):
    def listed():
        return {row["name"]: row for row in review("rules")}

    def high_grade():
        return [row["rr"] for row in command("project", "results", folder)[1]].count("ASC-H")

    name = "=<b>größe</b>"
    review(
        "rule", name, "--if", "C_L and nucleus_area >= 39,5", "--then", "HSIL", "--wording", "Large & pale"
    )
    assert listed()[name]["says"] == ("If medium-sized cell and nucleus area ≥ 39.5 µm², then high grade.")
    assert (listed()[name]["wording"], high_grade()) == ("Large & pale", 8)
    review("rule", name, "--if", "c_l nucleus_area>40", "--rename", "large")
    assert (listed()["large"]["wording"], high_grade()) == ("", 6)
    (row,) = review("rule", "large", "--if", "nc_l", "--then", "negative", "--exception-to", "none")
    assert "can never decide" in row["warnings"][0] and listed()["large"]["problem"] == row["warnings"][0]
    assert review("rule", "RULE1", "--off")[0]["changes"][0].startswith("Switched rule1 off: is_part_of")
    review("rule", "large", "--delete", "--reason", "Idle", "--author", "Reviewer B")
    last = review("history")[-1]
    assert (last["version"], last["author"], last["change"]) == (7, "Reviewer B", "Delete “large”")
    assert "large" not in listed()


def test_to_protege_and_back(review, command, folder, tmp_path):
    command("knowledge", "use", folder, "paper", "--off", "rule4")
    file = tmp_path / "mine.owl"
    review("rules", "--export", file)
    assert [rule.name for rule in load(file).rules if not rule.enabled] == ["rule4"]
    assert command("knowledge", "use", folder, file, "--dry-run")[1][0]["changes"] == []
    file.write_bytes(file.read_bytes().replace(b">false<", b">true<"))
    (row,) = command("knowledge", "use", folder, file)[1]
    assert (row["version"], row["changes"][0][:17]) == (4, "Switched rule4 on")


def test_bad_input_changes_nothing(review, command, folder):
    for arguments, cause in [
        (("rule", "new", "--if", "c_s c_l", "--then", "ASC-H"), "exclude each other"),
        (("rule", "new", "--if", "c_s or nu_l", "--then", "ASC-H"), "“or” is neither a finding"),
        (("rule", "new", "--if", "nc_ratio>35", "--then", "ASC-H"), "between 0 and 1"),
        (("rule", "new", "--if", "cell_area>1,200", "--then", "ASC-H"), "two ways"),
        (("rule", "new", "--if", "cell_area>nan", "--then", "ASC-H"), "a number such as"),
        (("rule", "new", "--if", "", "--then", "ASC-H"), "at least one finding"),
        (("rule", "new", "--if", "c_s", "--then", "bad"), "not a class"),
        (("rule", "new", "--off"), "no rule named new"),
        (("rule", "new", "--delete"), "no rule named new"),
        (("rule", "rule1", "--then", "ASC-H"), "too complex"),
        (("rule", "rule2", "--rename", "rule4"), "already a rule"),
        (("rule", "rule2"), "Give either"),
        (("grid", "c_s", "--then", "ASC-H"), "A finding is missing"),
        (("rules", "--export", folder.parent / "field.png"), "not an OWL file"),
    ]:
        code, rows, errors = command("review", arguments[0], folder, *arguments[1:])
        assert (code, rows) == (1, []) and cause in errors, arguments
    assert len(review("history")) == 2


def test_pack_and_unpack(review, command, tmp_path):
    review("set", "kr=0.9")
    file, other = tmp_path / "lab.evidia-transfer", tmp_path / "other"
    (packed,) = review("pack", file)
    assert (packed["models"], packed["patient_data"]) == ({"cells": "Made up"}, False)
    command("project", "create", other)
    (tried,) = command("review", "unpack", other, file, "--dry-run")[1]
    assert tried["version"] is None and "Set the trust in the rules from 0.75 to 0.90." in tried["changes"]
    assert command("review", "unpack", other, file)[1] == [tried | {"version": 2}]
