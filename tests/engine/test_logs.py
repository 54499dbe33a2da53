import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import logging, sys, warnings
from pathlib import Path
from engine.errors import explain
from engine.folders import start_log
from engine.learning.model_folder import models_of, open_model, trained_models_folder

name = sys.argv[1]
start_log()

def read_cell():
    try:
        Path(name).read_text()
    except OSError as error:
        raise KeyError(name) from error

try:
    read_cell()
except KeyError as error:
    error.add_note(name)
    assert name in explain(error)
warnings.warn(f"{name} looks odd")
logging.getLogger("tifffile").warning(f"<TiffFile {name}> is damaged")
logging.getLogger("engine.any").warning("%s failed, %d times", Path(name), 3)
(folder := trained_models_folder() / name).mkdir(parents=True)
(folder / "card.json").write_text(name)
models_of("tissue", (), open_model)
"""


def test_the_log_says_what_failed_and_where_but_names_nobody(home):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", SCRIPT, "Szymborska"], check=True, cwd=root, env=os.environ)
    log = (home / "logs" / "evidia.log").read_text()
    assert "Szymborska" not in log
    for words in ("KeyError", "in read_cell", "Caused by FileNotFoundError: No such file", "tifffile: at"):
        assert words in log
    assert "UserWarning" in log and "[path] failed, 3 times" in log and "damaged model" in log
