"""The About box: the version, and the terms of Evidia and of all that comes with it."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import Distribution, distributions

from PySide6.QtCore import Qt, qVersion
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QPlainTextEdit,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

import engine
import resources
from engine.learning.model_folder import CARD, STARTERS, open_model
from gui.background import Background
from gui.project.welcome import heading
from gui.widgets.actions import dialog_buttons
from gui.widgets.labels import text_label

_LICENCE_FILE = re.compile("licen[cs]e|copying|notice", re.IGNORECASE)
_LONGEST_TEXT = 100_000  # Characters: a longer text would stall the window.


@dataclass(frozen=True)
class Part:
    name: str
    version: str
    terms: str
    full_text: Callable[[], str]


class AboutBox(QDialog):
    def __init__(self, window: QWidget, background: Background) -> None:
        super().__init__(window)
        self.setWindowTitle("About Evidia")
        self._background = background
        self.parts: list[Part] = []
        self.rows = QTreeWidget()
        self.rows.setRootIsDecorated(False)
        self.rows.setHeaderLabels(["Part", "Version", "Terms"])
        self.rows.setColumnWidth(0, 290)
        self.text = QPlainTextEdit(readOnly=True)
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        halves.addWidget(self.rows)
        halves.addWidget(self.text)
        halves.setSizes([240, 150])
        system = (
            f"Python {platform.python_version()}, Qt {qVersion()}, {platform.system()} {platform.machine()}"
        )
        buttons = dialog_buttons(QDialogButtonBox.StandardButton.Close)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(heading())
        layout.addWidget(halves, 1)
        layout.addWidget(text_label(system, "muted"))
        layout.addWidget(buttons)
        self.resize(780, 620)
        buttons.rejected.connect(self.reject)
        self.rows.currentItemChanged.connect(self._read)
        background.run(_parts, self._list, self.text.setPlainText)

    def _list(self, parts: list[Part]) -> None:
        self.parts = parts
        items = [QTreeWidgetItem([one.name, one.version, one.terms]) for one in parts]
        self.rows.addTopLevelItems(items)
        self.rows.setCurrentItem(items[0])

    def _read(self, item: QTreeWidgetItem) -> None:
        part = self.parts[self.rows.indexOfTopLevelItem(item)]
        self._background.run(part.full_text, self.text.setPlainText, self.text.setPlainText)


def _parts() -> list[Part]:
    return [
        Part("Evidia", engine.__version__, "Apache-2.0; its trained weights have their own", _own_terms),
        *_bundled(),
        *_models(),
        *_libraries(),
    ]


def _own_terms() -> str:
    terms = resources.FOLDER / "TERMS.md"
    return (
        "Evidia's code, manual and knowledge bases are under the Apache License, Version 2.0.\n\n"
        "Its trained weights follow the terms of the data that they learned from. Most starter models, and "
        "the check of an image's preparation, are for research only or non-commercial research only. "
        f"They are listed in {terms}."
    )


def _bundled() -> list[Part]:
    """The index of licences for fonts, a backbone and system libraries. Only the executable has one."""
    index = resources.FOLDER.parent / "licences" / "README.txt"
    if not index.exists():
        return []
    return [
        Part(
            "All that this program holds",
            "",
            f"The texts are in {index.parent}",
            partial(index.read_text, "utf-8"),
        )
    ]


def _models() -> list[Part]:
    parts = []
    for card in sorted(STARTERS.glob(f"*/{CARD}")):
        about = open_model(card.parent).card.about
        text = "\n\n".join(filter(None, (about.data, about.credit, about.terms)))
        parts.append(Part(f"Starter model {card.parent.name}", "", about.terms, partial(str, text)))
    return parts


def _libraries() -> list[Part]:
    parts = {}
    for library in distributions():
        stated = library.metadata
        classified = [
            c.rpartition(" :: ")[2] for c in stated.get_all("Classifier", []) if c.startswith("License")
        ]
        fields = [
            *stated.get_all("License-Expression", []),
            ", ".join(classified),
            *stated.get_all("License", []),
        ]
        terms = next((field.strip().splitlines()[0] for field in fields if field.strip()), "See its text")
        name = stated["Name"]
        parts[name.casefold()] = Part(name, stated["Version"], terms, partial(_licence_text, library))
    return [parts[name] for name in sorted(parts) if name != "evidia"]


def _licence_text(library: Distribution) -> str:
    files = [
        one for one in library.files or () if ".dist-info" in one.parts[0] and _LICENCE_FILE.search(str(one))
    ]
    text = "\n\n".join(f"{one.name}\n\n{one.read_binary().decode(errors='replace')}" for one in files)
    if len(text) > _LONGEST_TEXT:
        return f"{text[:_LONGEST_TEXT]}…\n\nThe rest is in {library.locate_file(files[0].parts[0])}."
    return text or "It comes with no licence file; its terms are as stated above."
