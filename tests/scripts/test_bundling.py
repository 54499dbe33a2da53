import configparser
import os
import shutil
import struct
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from scripts.bundling import ROOT, libraries, notices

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

    modules = [(each.__name__, each.__file__, "PYMODULE") for each in (numpy, shiboken6)]
    stray = ("pytest-9.dist-info/METADATA", "anywhere", "DATA")
    datas = notices.with_licences(modules, [], [stray], tmp_path / "index.txt")
    files = {Path(name).as_posix(): Path(source) for name, source, _ in datas}
    assert all(file.is_file() for file in files.values())
    assert f"numpy-{numpy.__version__}.dist-info/METADATA" in files
    assert "NumPy Developers" in files["licences/numpy/LICENSE.txt"].read_text(encoding="utf-8")
    assert "LESSER GENERAL" in files["licences/common/LGPL-3.0.txt"].read_text(encoding="utf-8")
    index = files["licences/README.txt"].read_text(encoding="utf-8")
    assert "pytest" not in index and "dinov2-small" in index
    assert "Spanhol" in index and "Terms: Non-commercial research only" in index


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
