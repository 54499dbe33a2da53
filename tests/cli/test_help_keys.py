"""A command's --help is the reference for its JSON keys."""

import re
import tarfile
from pathlib import Path

import pytest

from cli.app import run
from tests.release.record import printed_by

STORED = Path(__file__).parents[1] / "release" / "2" / "stored.tar.xz"
LISTINGS = {
    "project": ("list", "case", "worklist", "history", "check"),
    "review": ("list", "rounds", "verdicts", "parameters", "history", "rules", "grid"),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with tarfile.open(STORED) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return (folder / "study").as_posix()


@pytest.mark.parametrize("command", [f"{group} {name}" for group in LISTINGS for name in LISTINGS[group]])
def test_the_help_names_each_key_that_is_printed(command, study, capsys):
    rows = printed_by(f"{command} '{study}'")[1]
    run([*command.split(), "--help"])
    if command == "review verdicts":  # It refers to this one for the item's keys.
        run(["review", "list", "--help"])
    paragraphs = re.findall(r"JSON.*?(?=Arguments:)", capsys.readouterr().out, re.DOTALL)
    assert rows and {key for row in rows for key in row} <= set(re.findall(r"\w+", " ".join(paragraphs)))
