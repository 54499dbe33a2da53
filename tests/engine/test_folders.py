import subprocess
import sys
from pathlib import Path

SCRIPT = """
import logging
from engine.folders import log_file, start_log

start_log()
logging.getLogger("engine").info("first")
log_file().rename(log_file().with_suffix(".log.1"))  # As another process does when the log is full.
logging.getLogger("engine").info("second")
"""


def test_a_process_follows_the_log_when_another_rotates_it(home):
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=Path(__file__).parents[2])
    assert (home / "logs" / "evidia.log.1").read_text().endswith("first\n")
    assert (home / "logs" / "evidia.log").read_text().endswith("second\n")
