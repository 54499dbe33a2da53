import subprocess
import sys
from pathlib import Path

from cli import COMMANDS

SLOW_LIBRARIES = {"torch", "transformers", "sklearn", "numba", "matplotlib", "typst", "distributed"}
_HELP = """
import sys
from cli.app import run
for words in sys.argv[1:]:
    assert run([*words.split(), "--help"]) == 0
    print(*sys.modules, file=sys.stderr)
"""


def loaded_after_help(*commands):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", _HELP, *commands], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [set(line.split()) for line in done.stderr.splitlines()]


def test_the_list_of_commands_loads_none_of_them():
    (loaded,) = loaded_after_help("")
    assert not loaded & {"numpy", *(f"cli.{name}" for name in COMMANDS)}


def test_help_on_a_group_loads_no_slow_library():
    for name, loaded in zip(COMMANDS, loaded_after_help(*COMMANDS), strict=True):
        assert f"cli.{name}" in loaded
        assert not loaded & SLOW_LIBRARIES, name


def test_a_mistyped_command_is_met_with_the_likely_one(command):
    code, _, err = command("recrods")
    assert code == 2 and "Did you mean 'records'?" in err
