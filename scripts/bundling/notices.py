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
from scripts.bundling import ROOT, Entry, allowed

_TEXTS = Path(__file__).with_name("licences")
_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|(thirdparty)?notice)(?!.*\.(py|pyc|pyi)$)", re.IGNORECASE)
_PREFACE = """\
Evidia {version} is for research use only. It is not a medical device.

Its code is under Apache-2.0: see Evidia/LICENSE and Evidia/NOTICE. Its trained weights have terms of their
own: see Evidia/TERMS.md.

It also contains the work listed below, each part under its own terms. The texts are in this folder.
Where a package lists the libraries compiled into it, the list is in ../NAME.dist-info/sboms.
The libraries under the LGPL are files of their own, which may be replaced with other builds.
Their makers publish their sources, under the versions given here.
"""
_OURS = (ROOT / "LICENSE", ROOT / "NOTICE", ROOT / "resources" / "TERMS.md")
# Only their run-time hooks go in, which are under Apache-2.0. parts.toml has the bootloader.
_RUN_TIME_HOOKS = ("pyinstaller", "pyinstaller-hooks-contrib")
# Its wheel for Windows has the texts but names no licence. This is what its other wheels state.
_UNSTATED = {"llvmlite": "BSD-2-Clause AND Apache-2.0 WITH LLVM-exception"}
# PyTorch's build for CUDA brings these. They are listed under NVIDIA's own terms, as bundle.sh warns.
_CUDA = ("nvidia-", "cuda-")


@dataclass(frozen=True)
class Notice:
    name: str
    terms: str
    texts: dict[str, Path]  # By their names in the licences' folder.


def with_licences(
    modules: list[Entry], binaries: list[Entry], datas: list[Entry], index: Path
) -> list[Entry]:
    """`datas` with the folder `licences`, and with the metadata of just those packages that are bundled.

    The build stops here if a licence is not allowed.
    """
    datas = [entry for entry in datas if not Path(entry[0]).parts[0].endswith(".dist-info")]
    owners = {
        Path(str(package.locate_file(file))): package
        for package in metadata.distributions(path=[*{sysconfig.get_path(k) for k in ("purelib", "platlib")}])
        for file in package.files or ()
    }
    sources = {Path(source) for _, source, _ in [*modules, *binaries, *datas] if source}
    packages = {owners[source] for source in sources & owners.keys()}
    libraries = {Path(source) for _, source, kind in binaries if kind == "BINARY"} - owners.keys()
    archived = {owners[Path(source)] for _, source, _ in modules if source and Path(source) in owners}
    files = [name for name, _, _ in [*binaries, *datas]]
    if faults := sorted(_faults(packages, archived, libraries, files)):
        raise SystemExit("\n  ".join(["These may not be bundled; see scripts/bundling/allowed.py.", *faults]))
    sections = {
        "Starter models and the data that they learned from": list(starter_notices()),
        "The backbone, fonts and what is compiled into packages": list(_listed()),
        "Python and its packages": [_python(), *map(package_notice, packages)],
        "System libraries": list(system_notices(libraries)),
    }
    index.write_text(_index(sections), encoding="utf-8")
    texts = {name: file for each in sections.values() for one in each for name, file in one.texts.items()}
    texts |= {f"Evidia/{file.name}": file for file in _OURS}
    return [
        *datas,
        *(entry for package in packages for entry in _metadata(package)),
        *((str(Path("licences", name)), str(file), "DATA") for name, file in texts.items()),
        (str(Path("licences", "README.txt")), str(index), "DATA"),
    ]


def _faults(
    packages: set[metadata.Distribution],
    archived: set[metadata.Distribution],
    libraries: set[Path],
    files: list[str],
) -> Iterator[str]:
    """`archived` are the packages that have modules inside the program's own file."""
    for package in packages:
        terms = terms_of(package)
        if not (allowed.is_allowed(terms) or package.name.replace("_", "-").startswith(_CUDA)):
            yield f"{package.name}: its licence is “{terms}”."
        elif package in archived and re.search("LGPL|Lesser", terms):
            yield f"{package.name}: it is under the LGPL, so the spec must keep its modules as files."
    for library in libraries if sys.platform == "linux" else ():
        if not (library.name.startswith("libpython") or allowed.system_terms(library)):
            yield f"{library}: it is not among the allowed system libraries."
    for name in allowed.refused_files(files):
        yield f"{name}: it is under the GPL, the AGPL or a vendor's terms."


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


def terms_of(package: metadata.Distribution) -> str:
    """Its SPDX expression; failing that, its classifiers, and then the name that it states."""
    if package.name.replace("_", "-") in _RUN_TIME_HOOKS:
        return "Apache-2.0"
    about = package.metadata
    classified = [
        each.split(" :: ")[-1].partition(" (")[0]
        for each in about.get_all("Classifier", [])
        if each.startswith("License ::") and each != "License :: OSI Approved"
    ]
    stated = about.get("License", "").strip().partition("\n")[0]
    terms = about.get("License-Expression") or " AND ".join(classified) or stated
    return terms or _UNSTATED.get(package.name, "")


def package_notice(package: metadata.Distribution) -> Notice:
    """A package that brings no text must name a licence whose text is kept here, or the build stops."""
    terms = terms_of(package)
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
        taken = " and ".join(sorted({allowed.system_terms(Path(file)) or "" for file in files}))
        yield Notice(package, f"{', '.join(files)}: {taken}", texts)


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
