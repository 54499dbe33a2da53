import pytest

from engine.project.project import Project
from tests.made_evolution import fill


@pytest.fixture
def empty(tmp_path):
    Project.create(tmp_path / "project").close()
    return tmp_path / "project"


@pytest.fixture
def reviewed(empty, tmp_path):
    with Project.open(empty) as project:
        fill(project, tmp_path)
    return empty


def test_an_empty_project_has_a_timeline_and_nothing_to_propose(command, empty):
    assert command("review", "set", empty, "kr=0.8", "a=0.85", "--author", "Reviewer A")[0] == 0
    for bad in (["set", empty, "kr=0.9", "a=2"], ["revert", empty, 7], ["apply", empty, "kr"]):
        code, rows, err = command("review", *bad)
        assert (code, rows, len(err.splitlines())) == (1, [], 1)
    for name in ("propose", "apply"):
        code, rows, err = command("review", name, empty)
        assert (code, rows) == (0, []) and "No cell has an expert's verdict" in err
    kr = command("review", "parameters", empty)[1][0]
    assert (kr["name"], kr["value"], kr["default"], kr["set"]) == ("kr", 0.8, 0.75, True)
    command("review", "revert", empty, 1)
    rows = command("review", "history", empty)[1]
    assert [(row["version"], row["set"]) for row in rows] == [(1, {}), (2, {"kr": 0.8, "a": 0.85}), (3, {})]
    assert (rows[1]["author"], rows[1]["change"]) == (
        "Reviewer A",
        "Set the trust in the rules from 0.75 to 0.80, the threshold of reliability from 0.80 to 0.85",
    )


def test_proposals_are_listed_rejected_edited_and_applied(command, reviewed):
    def labels(*more):
        return sorted(row["label"] for row in command("project", "results", reviewed, *more)[1])

    before, listed = labels(), {row["id"]: row for row in command("review", "propose", reviewed)[1]}
    assert listed["kr"]["value"] == 0.57 and listed["kr"]["effect"]["accuracy"] == [0.4, 1.0]
    assert "Rules tab" in command("review", "apply", reviewed, "check-rule4")[2]
    command("review", "reject", reviewed, "check-rule4")
    assert "check-rule4" not in [row["id"] for row in command("review", "propose", reviewed)[1]]

    (made,) = command("review", "apply", reviewed, "kr=0.55")[1]
    assert made["set"] == {"kr": 0.55} and "right in 8 of the 20" in made["reason"]
    assert labels().count("Sus-ASC-H") == 15 and labels("--version", 2) == before == ["Non-ASC-H"] * 25
    old = command("project", "results", reviewed, "--version", 2, "--explain")[1][0]
    assert ["K", "trust", 0.75] in old["evidence"]


def test_applying_all_gives_what_was_listed(command, reviewed):
    values = {row["id"]: row["value"] for row in command("review", "propose", reviewed)[1] if row["value"]}
    (made,) = command("review", "apply", reviewed)[1]
    assert made["set"] == values and made["effect"]["accuracy"] == [0.4, 1.0]
