import configparser
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from scripts.bundling import ROOT, allowed, libraries, notices

needs_gcc = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="It compiles small Linux libraries."
)


def compiled(file, *linked, source="char bulk[300000] = {1}; int answer(void) { return 42; }"):
    file.parent.mkdir(exist_ok=True)
    flags = ["-g", "-shared", "-fPIC", f"-Wl,--no-as-needed,-soname,{file.name}"]
    subprocess.run(["gcc", *flags, "-o", file, *linked, "-xc", "-"], input=source.encode(), check=True)
    return file


@needs_gcc
def test_a_library_stays_only_while_something_kept_links_to_it(tmp_path):
    deep, orphan = compiled(tmp_path / "libdeep.so"), compiled(tmp_path / "liborphan.so")
    near = compiled(tmp_path / "libnear.so", deep)
    files = {
        "pkg/_module.so": compiled(tmp_path / "_module.so", near),
        "pkg/libopened_by_ctypes.so": compiled(tmp_path / "libopened_by_ctypes.so"),
        "pkg.libs/libnear.so": near,
        "libdeep.so": deep,
        "pkg.libs/liborphan.so": orphan,
    }
    kept = libraries.linked_to([(name, str(file), "BINARY") for name, file in files.items()])
    assert [name for name, _, _ in kept] == list(files)[:-1]
    links = [(name, f"pkg.libs/{name}", "SYMLINK") for name in ("libnear.so", "liborphan.so")]
    assert libraries.without_broken_links([*kept, *links]) == [*kept, links[0]]


@needs_gcc
def test_a_stripped_library_is_smaller_and_its_twin_is_a_link(tmp_path):
    file = compiled(tmp_path / "libsame.so")
    twins = [(f"{package}.libs/libsame.so", str(file), "BINARY") for package in "ab"]
    (_, stripped, _), link = libraries.slimmed(twins, tmp_path / "work")
    assert Path(stripped).stat().st_size < file.stat().st_size
    assert link == ("b.libs/libsame.so", "../a.libs/libsame.so", "SYMLINK")


@needs_gcc
def test_a_library_that_strip_would_misalign_is_left_whole(tmp_path, monkeypatch):
    file, copy = compiled(tmp_path / "lib.so"), tmp_path / "copy.so"
    damaged = bytearray(file.read_bytes())
    struct.pack_into("<Q", damaged, 64 + 8, 16)  # The first segment's offset in the file.

    def strip(command, **_):
        copy.write_bytes(damaged)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", strip)
    assert libraries.stripped(file, copy) == file


def test_the_licences_are_those_of_what_is_bundled(tmp_path):
    import numpy
    import shiboken6

    modules, kept = [("numpy", numpy.__file__, "PYMODULE")], ("shiboken6.py", shiboken6.__file__, "DATA")
    stray = ("pytest-9.dist-info/METADATA", "anywhere", "DATA")
    datas = notices.with_licences(modules, [], [kept, stray], tmp_path / "index.txt")
    files = {Path(name).as_posix(): Path(source) for name, source, _ in datas}
    assert all(file.is_file() for file in files.values())
    assert f"numpy-{numpy.__version__}.dist-info/METADATA" in files
    assert "NumPy Developers" in files["licences/numpy/LICENSE.txt"].read_text(encoding="utf-8")
    assert "LESSER GENERAL" in files["licences/common/LGPL-3.0.txt"].read_text(encoding="utf-8")
    assert "Apache License" in files["licences/Evidia/LICENSE"].read_text(encoding="utf-8")
    index = files["licences/README.txt"].read_text(encoding="utf-8")
    assert "pytest" not in index and "dinov2-small" in index
    assert "Spanhol" in index and "Terms: Non-commercial research only" in index


@pytest.mark.parametrize(
    ("terms", "is_allowed"),
    [
        ("Apache 2.0 License", True),
        ("LGPL-3.0-only OR GPL-2.0-only", True),
        ("MIT AND (BSD-3-Clause OR GPL-2.0-only) AND Zlib", True),
        ("MIT AND (AGPL-3.0-only OR GPL-2.0-only)", False),
        ("LGPL-2.0-or-later AND libtiff", True),  # In OpenSlide for Windows.
        ("MIT AND GPL-3.0-or-later", False),
        ("GNU General Public License v3", False),
        ("MIT with the Commons Clause", False),
        ("CC-BY-NC-4.0", False),
        ("", False),
    ],
)
def test_a_licence_is_allowed_only_if_it_is_known(terms, is_allowed):
    assert allowed.is_allowed(terms) == is_allowed


def test_what_may_not_be_bundled_stops_the_build_and_is_named(tmp_path, monkeypatch):
    import numpy
    import shiboken6

    terms_of = notices.terms_of
    monkeypatch.setattr(notices, "terms_of", lambda p: "GPL-3.0-only" if p.name == "numpy" else terms_of(p))
    modules = [(each.__name__, each.__file__, "PYMODULE") for each in (numpy, shiboken6)]
    names = ["owlready2/pellet/pellet-2.3.1.jar", "cv2/.dylibs/libx264.164.dylib", "libQt6Charts.so.6"]
    system = [(name, f"/usr/lib/{name}", "BINARY") for name in ("libdb-5.3.so", "libz.so.1")]
    with pytest.raises(SystemExit) as stopped:
        notices.with_licences(modules, system, [(name, "", "DATA") for name in names], tmp_path / "index.txt")
    named = {Path(line.strip().rpartition(": ")[0]).name for line in str(stopped.value).splitlines()[1:]}
    unknown = ["libdb-5.3.so"] if sys.platform == "linux" else []
    assert named == {"numpy", "shiboken6", *unknown, *(Path(name).name for name in names)}


def test_all_trained_weights_have_their_terms_beside_them():
    folder = ROOT / "resources"
    text = (folder / "TERMS.md").read_text(encoding="utf-8")
    listed = {
        folder / name: terms for name, terms in re.findall(r"^\| `(.+?)` \| (.+?) \|", text, re.MULTILINE)
    }
    models = [card.parent for card in folder.glob("models/*/card.json")]
    assert set(listed) == {*models, *folder.glob("*.safetensors")}
    for model in models:
        assert json.loads((model / "card.json").read_bytes())["about"]["terms"].startswith(listed[model])


def test_a_package_without_a_licence_text_stops_the_build(tmp_path):
    (tmp_path / "METADATA").write_text("Name: nameless\nVersion: 1\nLicense: Proprietary\n")
    with pytest.raises(SystemExit, match=r"nameless .Proprietary. brings no licence text"):
        notices.package_notice(metadata.Distribution.at(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="Desktop entries are Linux's.")
def test_the_menu_entry_quotes_any_folder_and_can_be_removed(tmp_path):
    (folder := tmp_path / 'Zoë $5 "100%"').mkdir()
    script = shutil.copy(ROOT / "scripts" / "bundling" / "add-to-menu.sh", folder)
    settings = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([script], env=settings, check=True)
    entry = tmp_path / ".local/share/applications/evidia.desktop"
    parser = configparser.RawConfigParser()
    parser.read(entry, encoding="utf-8")
    assert parser["Desktop Entry"]["Exec"] == rf'"{tmp_path}/Zoë \\$5 \\"100%%\\"/evidia" %F'
    assert parser["Desktop Entry"]["Icon"] == f"{folder}/_internal/resources/icon.svg"
    subprocess.run([script, "--remove"], env=settings, check=True)
    assert not entry.exists()
