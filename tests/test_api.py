import json

import evidia
from engine.records.wdbc import write_wdbc


def as_printed(rows):
    return json.loads(json.dumps(rows, default=str))


def test_records_are_what_the_command_prints(command, tmp_path):
    table = write_wdbc(tmp_path / "t.csv", held_out=True)
    rows = evidia.predict_records(str(table))
    assert len(rows) == 56 and as_printed(rows) == command("records", "predict", table)[1]


def test_cells_are_what_the_command_prints(command, drawn, tmp_path):
    paths = drawn / "benign.png", tmp_path / "absent.png"
    rows = evidia.predict_cells(*paths, mpp=0.25, single=True)
    assert [row["status"] == "error" for row in rows] == [False, True]
    assert as_printed(rows) == command("cells", "predict", *paths, "--mpp", 0.25, "--single")[1]
