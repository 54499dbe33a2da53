"""The manual in a window of its own, so that it can stay open beside the work."""

from html import escape

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontMetrics
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QLineEdit,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from engine.words import counted
from gui.background import Background
from gui.help.manual import INDEX, Page, contents, read_manual, search
from gui.help.page_view import PageView
from gui.widgets.actions import action, button
from gui.widgets.layout import column, row

_ADDRESS = Qt.ItemDataRole.UserRole
_FOUND = "?"  # The address of the list of what a search found.
_MOST_FOUND = 30


class ManualBrowser(QDialog):
    def __init__(self, window: QWidget, background: Background) -> None:
        super().__init__(window, Qt.WindowType.Window)
        self.setWindowTitle("Evidia's manual")
        self.pages: dict[str, Page] = {}
        self.address = INDEX
        self._past: list[tuple[str, int]] = []  # With how far each was scrolled.
        self._future: list[tuple[str, int]] = []
        self.text = PageView()
        self.rows = QTreeWidget()
        self.rows.setHeaderHidden(True)
        self.rows.setRootIsDecorated(False)
        self.rows.setIndentation(14)
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.search = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        self.back = action(
            self, "Back", lambda: self._step(self._past, self._future), "Alt+Left", "mdi6.arrow-left"
        )
        self.forward = action(
            self, "Forward", lambda: self._step(self._future, self._past), "Alt+Right", "mdi6.arrow-right"
        )
        self.addActions([self.back, self.forward, action(self, "Search", self._begin_search, "Ctrl+F")])
        head = row(0, 4, button(self.back, False), button(self.forward, False), self.search)
        parts = QSplitter(childrenCollapsible=False)
        parts.addWidget(column(6, 6, head, self.rows))
        parts.addWidget(self.text)
        parts.setStretchFactor(1, 1)
        parts.setSizes([290, 830])
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(parts)
        self.resize(min(1120, window.width() - 40), min(900, window.height() - 40))

        self.text.anchorClicked.connect(self._follow)
        self.rows.currentItemChanged.connect(self._chosen)
        self.rows.itemClicked.connect(self._chosen)
        self.search.textChanged.connect(self._search)
        self.search.returnPressed.connect(self._open_best)
        background.run(read_manual, self._read, lambda sentence: self.text.show_markup(escape(sentence)))

    def show_topic(self, address: str) -> None:
        """Show `address`: a page's file name, perhaps with `#` and a heading's anchor."""
        self.show()
        self.activateWindow()
        self.text.setFocus()
        self.search.clear()
        self._go(address)

    def _read(self, pages: dict[str, Page]) -> None:
        self.pages = pages
        self._list_contents()
        self._show(self.address)

    def _begin_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _search(self, typed: str) -> None:
        if typed.strip():
            self._go(_FOUND)
        elif self.address == _FOUND and self._past:
            self.back.trigger()
        else:
            self.text.mark(())

    def _open_best(self) -> None:
        if found := search(self.pages.values(), self.search.text()):
            self._go(found[0][0].address)
            self.text.setFocus()

    def _follow(self, link: QUrl) -> None:
        if link.scheme() == "https":
            QDesktopServices.openUrl(link)
        else:
            name = link.path() or self.address.partition("#")[0]
            self._go(f"{name}#{link.fragment()}".removesuffix("#"))

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        if item and (address := item.data(0, _ADDRESS)):
            self._go(address)

    def _go(self, address: str) -> None:
        if self.pages and address != self.address:
            self._past.append((self.address, self.text.verticalScrollBar().value()))
            self._future.clear()
        self._show(address)

    def _step(self, source: list[tuple[str, int]], target: list[tuple[str, int]]) -> None:
        target.append((self.address, self.text.verticalScrollBar().value()))
        address, position = source.pop()
        self._show(address)
        self.text.verticalScrollBar().setValue(position)

    def _show(self, address: str) -> None:
        name, _, anchor = address.partition("#")
        self.address = address
        self.back.setEnabled(bool(self._past))
        self.forward.setEnabled(bool(self._future))
        if not self.pages:
            return
        page = self.pages.get(name, self.pages[INDEX])
        self.text.show_markup(self._found() if address == _FOUND else page.markup)
        if anchor and anchor != page.sections[0].anchor:
            self.text.scrollToAnchor(anchor)
        self.text.mark(self.search.text().split())
        self._point_at(address, name)

    def _found(self) -> str:
        found = search(self.pages.values(), self.search.text())
        rows = [f"<h1>{counted(len(found), 'section') if found else 'No section has all these words'}</h1>"]
        for section, excerpt in found[:_MOST_FOUND]:
            title = " ▸ ".join(dict.fromkeys((self.pages[section.page].title, section.title)))
            rows.append(f'<p><a href="{section.address}"><b>{escape(title)}</b></a><br>{escape(excerpt)}</p>')
        if len(found) > _MOST_FOUND:
            rows.append(
                f"<p class=muted>These are the best {_MOST_FOUND}. Another word narrows the search.</p>"
            )
        return "".join(rows)

    def _point_at(self, *addresses: str) -> None:
        items = self.rows.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
        known = {item.data(0, _ADDRESS): item for item in items}
        with QSignalBlocker(self.rows):
            self.rows.clearSelection()
            if item := next((known[address] for address in addresses if address in known), None):
                self.rows.setCurrentItem(item)
                item.setSelected(True)

    def _list_contents(self) -> None:
        _item(self.rows, self.pages[INDEX].title, INDEX, bold=True)
        for title, pages in contents(self.pages).items():
            part = _item(self.rows, title, bold=True)
            for page in pages:
                item = _item(part, page.title, page.name)
                for section in page.sections:
                    if section.level == 2:
                        _item(item, section.title, section.address)
            part.setExpanded(True)


def _item(
    parent: QTreeWidget | QTreeWidgetItem, text: str, address: str = "", bold: bool = False
) -> QTreeWidgetItem:
    item = QTreeWidgetItem(parent, [text])
    item.setData(0, _ADDRESS, address)
    font = item.font(0)
    font.setBold(bold)
    item.setFont(0, font)
    item.setSizeHint(0, QSize(0, QFontMetrics(font).height() + 5))
    return item
