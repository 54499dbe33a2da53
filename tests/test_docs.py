"""The manual against the product."""

import inspect
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer.main

import evidia
from cli.app import app
from gui.help.manual import FOLDER, INDEX, contents, read_manual, read_page, search

ROOT = Path(__file__).resolve().parents[1]
FILES = [ROOT / "README.md", *sorted(FOLDER.glob("*.md"))]


def text_of(file):
    return file.read_text(encoding="utf-8")


def walk(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from walk(inner, (*words, name))


@pytest.fixture(scope="module")
def commands():
    return dict(walk(typer.main.get_command(app)))


@pytest.fixture(scope="module")
def pages():
    return {file: read_page(file) for file in FILES}


def test_links_anchors_and_pictures_resolve(pages):
    broken, reached = [], set()
    for file, page in pages.items():
        for link in (link for section in page.sections for link in section.links):
            if link.startswith("https://"):
                continue
            path, _, anchor = unquote(link).partition("#")
            reached.add(target := (file.parent / path).resolve() if path else file)
            anchors = [section.anchor for section in pages[target].sections] if target in pages else []
            if not (target.exists() and target.is_relative_to(file.parent) and anchor in ("", *anchors)):
                broken.append(f"{file.name}: {link}")
    assert broken == []
    pictures = set(FOLDER.glob("images/*"))
    assert pictures <= reached and sum(one.stat().st_size for one in pictures) < 1_500_000


def test_the_manual_is_short():
    assert sum(len(text_of(file).split()) for file in FOLDER.glob("*.md")) < 30_000


def test_the_contents_hold_every_page_once():
    manual = read_manual()
    listed = [page.name for part in contents(manual).values() for page in part]
    assert sorted([INDEX, *listed]) == sorted(manual)


def test_the_command_line_page_names_every_command_and_no_other(commands):
    page = text_of(FOLDER / "command-line.md").partition("## Commands")[2]
    assert set(re.findall(r"`([a-z]+(?: [a-z-]+)?)`", page)) == set(commands)


def test_examples_use_real_commands_and_options(commands):
    wrong = []
    for file in FILES:
        for line in re.findall(r"(?:^|[`/])evidia ([a-z][^`#\n]*)", text_of(file), re.MULTILINE):
            name = next((name for name in commands if f"{line} ".startswith(f"{name} ")), None)
            if name:
                known = {
                    "--help",
                    *(o for one in commands[name].params for o in (*one.opts, *one.secondary_opts)),
                }
                wrong += [
                    f"{file.name}: {name} {o}" for o in re.findall(r"--[a-z][\w-]*", line) if o not in known
                ]
            elif re.match(r"[a-z]+ [a-z]+( |$)", line):
                wrong.append(f"{file.name}: {line}")
    assert wrong == []


def test_source_files_named_in_the_manual_exist():
    folders = "benchmarks|cli|engine|gui|ontology|resources|scripts|tests"
    source = rf"(?<![\w/.])(?:{folders})/[\w/.-]*(?:\.[a-z]+|/)(?![\w/])"
    named = {path for file in FILES for path in re.findall(source, text_of(file))}
    assert "engine/jobs.py" in named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_architecture_names_what_its_files_define():
    pairs = re.findall(r"`(\w+)`\s+(?:in |\()`([\w/]+\.py)`", text_of(FOLDER / "architecture.md"))
    assert len(pairs) > 8
    for name, path in pairs:
        assert re.search(rf"^(class |def )?{name}\b", text_of(ROOT / path), re.MULTILINE), (name, path)


def test_the_api_page_gives_each_signature():
    page = text_of(FOLDER / "api.md")
    for name in evidia.__all__:
        wanted = name
        if inspect.isfunction(function := getattr(evidia, name)):
            bare = [
                one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()
            ]
            wanted += str(inspect.Signature(bare))
        assert f"`{wanted}`" in page


def test_a_search_puts_a_heading_first_and_wants_every_word(tmp_path):
    (tmp_path / "a.md").write_text(
        "# Slides\n\nScale, scale and scale.\n\n"
        "## The `scale` bar: µm\n\nIt is *drawn*\nbelow.\n\n## Rescale\n\n## Rescale\n",
        encoding="utf-8",
    )
    page = read_page(tmp_path / "a.md")
    assert [one.anchor for one in page.sections] == ["slides", "the-scale-bar-µm", "rescale", "rescale-1"]
    assert [one.title for one, _ in search([page], "SCALE")] == ["The scale bar: µm", "Slides"]
    assert [excerpt for _, excerpt in search([page], "slides drawn")] == ["It is drawn below."]
    assert search([page], "scale ruler") == search([page], " ") == []
