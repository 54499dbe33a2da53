"""The executable as a new user has it: unpacked elsewhere, with an empty home and nothing else to lean on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from scripts.bundling import ROOT

PATIENCE_S = 900

# In namespaces of its own: the program's folder is read-only, the sources and their environment are hidden,
# and no network interface is up, unless the loopback is asked for.
_SEAL = """
set -e
mount --bind -o ro "$1" "$1"
mount -t tmpfs none "$2"
mount -t tmpfs none "$3"
[ -z "$4" ] || PATH=$PATH:/usr/sbin ip link set lo up
shift 4
exec env -i "$@"
"""
_NO_STREAMS = "exec <&- >&- 2>&-"  # Python then sets sys.stdout to None, as in a windowed program.


class Failure(Exception):
    """The executable did not do what it should."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


class Trial:
    def __init__(self, archive: Path, folder: Path) -> None:
        self.installed = folder / "Program files é 病理"
        self.home, self.scratch, self.work = (folder / name for name in ("Zoë's home", "tmp", "Lames n° 1"))
        for each in (self.installed, self.home, self.scratch, self.work):
            each.mkdir()
        if sys.platform == "win32":
            shutil.unpack_archive(archive, self.installed)
        else:
            subprocess.run(["tar", "-xf", archive, "-C", self.installed], check=True)

    def rows(
        self, *arguments: str | Path, loopback: bool = False, folder: Path | None = None
    ) -> list[dict[str, Any]]:
        """What a command prints with `--json`. It must succeed."""
        with self.start(*arguments, "--json", loopback=loopback, folder=folder) as process:
            try:
                printed = process.communicate(timeout=PATIENCE_S)
            finally:
                process.kill()
        # The rows are ASCII. On Windows the remarks are in a code page.
        output, errors = (text.decode(errors="backslashreplace") for text in printed)
        expect(process.returncode == 0, f"exit code {process.returncode}:\n{output}{errors}{self.log()}")
        return [json.loads(line) for line in output.splitlines()]

    def start(
        self,
        *arguments: str | Path,
        windowed: bool = False,
        loopback: bool = False,
        folder: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        """If `windowed`, it has no standard streams."""
        pipe = None if windowed else subprocess.PIPE
        settings = self._settings()
        if sys.platform == "win32":
            program = self.installed / "evidia" / ("evidia-window.exe" if windowed else "evidia.exe")
            flags = subprocess.DETACHED_PROCESS if windowed else 0
            return subprocess.Popen(
                [program, *arguments],
                cwd=folder or self.work,
                env=settings,
                stdout=pipe,
                stderr=pipe,
                creationflags=flags,
            )
        stated = [f"{name}={value}" for name, value in settings.items()]
        if sys.platform == "darwin":
            command = ["env", "-i", *stated, self.installed / "Evidia.app/Contents/MacOS/evidia"]
        else:
            seal = [
                "unshare",
                "-rnm",
                "sh",
                "-c",
                _SEAL,
                "-",
                self.installed,
                sys.prefix,
                ROOT,
                "up" if loopback else "",
            ]
            command = [*seal, *stated, self.installed / "evidia" / "evidia"]
        if windowed:
            command = ["sh", "-c", f'{_NO_STREAMS}; exec "$@"', "-", *command]
        return subprocess.Popen([*command, *arguments], cwd=folder or self.work, stdout=pipe, stderr=pipe)

    def log(self) -> str:
        return "".join(file.read_text(encoding="utf-8") for file in self.home.rglob("evidia.log"))

    def _settings(self) -> dict[str, str]:
        needed = (
            "DISPLAY",
            "XAUTHORITY",
            "SYSTEMROOT",
            "USERNAME",
            "KMP_AFFINITY",
            "OMP_NUM_THREADS",
            "OPENBLAS_NUM_THREADS",
        )
        settings = {name: os.environ[name] for name in needed if name in os.environ}
        settings |= {"HOME": str(self.home), "PATH": str(self.home / "nothing"), "TMPDIR": str(self.scratch)}
        if sys.platform == "win32":  # Windows knows a user's folders without asking the environment.
            settings |= {"USERPROFILE": str(self.home), "EVIDIA_HOME": str(self.home)}
        return settings
