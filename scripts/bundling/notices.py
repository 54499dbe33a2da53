"""The licences of all that is bundled, found from the files that really go in."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import engine
from engine.learning.model_folder import CARD, STARTERS
from scripts.bundling import Entry

_TEXTS = Path(__file__).with_name("licences")
_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice)(?!.*\.(py|pyc|pyi)$)", re.IGNORECASE)
_PREFACE = """\
Evidia {version} is for research use only. It is not a medical device.

This program contains the work listed below, each part under its own terms. The texts are in this folder.
Where a package lists the libraries compiled into it, the list is in ../NAME.dist-info/sboms.
The libraries under the LGPL are files of their own, which may be replaced with other builds.
"""


@dataclass(frozen=True)
class Notice:
    name: str
    terms: str
    texts: dict[str, Path]  # By their names in the licences' folder.


def with_licences(
    modules: list[Entry], binaries: list[Entry], datas: list[Entry], index: Path
) -> list[Entry]:
    """`datas` with the folder `licences`, and with the metadata of just those packages that are bundled."""
    datas = [entry for entry in datas if not Path(entry[0]).parts[0].endswith(".dist-info")]
    owners = {
        Path(str(package.locate_file(file))): package
        for package in metadata.distributions(path=[*{sysconfig.get_path(k) for k in ("purelib", "platlib")}])
        for file in package.files or ()
    }
    sources = {Path(source) for _, source, _ in [*modules, *binaries, *datas] if source}
    packages = {owners[source] for source in sources & owners.keys()}
    libraries = {Path(source) for _, source, kind in binaries if kind == "BINARY"} - owners.keys()
    sections = {
        "Starter models and the data that they learned from": list(starter_notices()),
        "The backbone, fonts and what is compiled into packages": list(_listed()),
        "Python and its packages": [_python(), *map(package_notice, packages)],
        "System libraries": list(system_notices(libraries)),
    }
    index.write_text(_index(sections), encoding="utf-8")
    texts = {name: file for each in sections.values() for one in each for name, file in one.texts.items()}
    return [
        *datas,
        *(entry for package in packages for entry in _metadata(package)),
        *((str(Path("licences", name)), str(file), "DATA") for name, file in texts.items()),
        (str(Path("licences", "README.txt")), str(index), "DATA"),
    ]


def _metadata(package: metadata.Distribution) -> Iterator[Entry]:
    for file in package.files or ():
        # direct_url.json may name a folder of the machine that built it.
        if file.parts[0].endswith(".dist-info") and file.name != "direct_url.json":
            yield str(Path(file)), str(package.locate_file(file)), "DATA"


def starter_notices() -> Iterator[Notice]:
    for card in sorted(STARTERS.glob(f"*/{CARD}")):
        about = json.loads(card.read_bytes())["about"]
        lines = (f"{key.capitalize()}: {about[key]}" for key in ("data", "credit", "terms") if about[key])
        yield Notice(about["name"], "\n".join(lines), {})


def _listed() -> Iterator[Notice]:
    for name, part in tomllib.loads((_TEXTS / "parts.toml").read_text(encoding="utf-8")).items():
        yield Notice(name, part["terms"], {f"common/{text}": _TEXTS / text for text in part["texts"]})


def _python() -> Notice:
    """On Windows and macOS its text also covers the libraries that come with Python."""
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    text = next(file for place in places for file in place.glob("LICENSE*.txt"))
    return Notice(f"Python {platform.python_version()}", "PSF-2.0", {"Python/LICENSE.txt": text})


def package_notice(package: metadata.Distribution) -> Notice:
    """A package that brings no text must name a licence whose text is kept here, or the build stops."""
    about = package.metadata
    classified = [each.split(" :: ")[-1] for each in about.get_all("Classifier", []) if "License ::" in each]
    stated = about.get("License", "").strip()
    terms = about.get("License-Expression") or (stated if 0 < len(stated) < 80 else ", ".join(classified))
    texts = {
        "/".join([package.name, *(part for part in file.parts[1:] if part != "licenses")]): Path(
            str(package.locate_file(file))
        )
        for file in package.files or ()
        if _LICENCE_FILE.match(file.name) or file.parts[1:2] == ("licenses",)
    }
    if not texts:
        common = {"Apache": ["Apache-2.0.txt"], "LGPL-3": ["LGPL-3.0.txt", "GPL-3.0.txt"]}
        texts = {f"common/{name}": _TEXTS / name for key in common if key in terms for name in common[key]}
    if not texts:
        raise SystemExit(f"{package.name} ({terms}) brings no licence text. Add it in {Path(__file__).name}.")
    return Notice(f"{package.name} {package.version}", terms, texts)


def system_notices(libraries: Iterable[Path]) -> Iterator[Notice]:
    """Debian's packages state their terms in one place. Other systems' libraries are only named."""
    names: dict[str, list[str]] = {}
    for library in sorted(libraries):
        if not library.name.startswith("libpython"):
            names.setdefault(_debian_package(library), []).append(library.name)
    for package, files in names.items():
        if not package:
            yield Notice("From the Python or the system that built this", ", ".join(files), {})
            continue
        text = Path("/usr/share/doc", package, "copyright")
        cited = re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", text.read_text(encoding="utf-8"))
        common = {f"common/{name}": Path("/usr/share/common-licenses", name) for name in cited}
        texts = {f"{package}/copyright": text} | {
            name: file for name, file in common.items() if file.exists()
        }
        yield Notice(package, ", ".join(files), texts)


def _debian_package(library: Path) -> str:
    if not shutil.which("dpkg-query"):
        return ""
    real = library.resolve()
    places = [str(real), str(real).removeprefix("/usr")]  # dpkg may know /usr/lib as /lib.
    found = subprocess.run(["dpkg-query", "--search", *places], capture_output=True, text=True).stdout
    return found.partition(":")[0]


def _index(sections: dict[str, list[Notice]]) -> str:
    lines = [_PREFACE.format(version=engine.__version__)]
    for title, notices in sections.items():
        lines += ["", title, "=" * len(title)]
        for notice in sorted(notices, key=lambda each: each.name.casefold()):
            places = sorted(
                {name if name.startswith("common/") else f"{name.split('/')[0]}/" for name in notice.texts}
            )
            details = [*notice.terms.splitlines(), *([f"Texts: {', '.join(places)}"] if places else [])]
            lines += ["", notice.name, *(f"    {line}" for line in details)]
    return "\n".join(lines) + "\n"
