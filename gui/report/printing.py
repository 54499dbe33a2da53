"""Sending a report's pages to a printer."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPagedPaintDevice, QPageSize, QPainter
from PySide6.QtPrintSupport import QPrintDialog, QPrinter
from PySide6.QtWidgets import QWidget

from engine.errors import EvidiaError
from engine.jobs import Job

DPI = 300


def ask_printer(parent: QWidget, name: str) -> QPrinter | None:
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    printer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    printer.setFullPage(True)  # The pages bring their own margins.
    printer.setDocName(name)
    dialog = QPrintDialog(printer, parent)
    # A part of a report must not pass for all of it.
    dialog.setOption(QPrintDialog.PrintDialogOption.PrintPageRange, False)
    accepted = dialog.exec()
    dialog.deleteLater()
    return printer if accepted else None


def print_pages(job: Job, printer: QPagedPaintDevice, pages: Sequence[bytes]) -> None:
    """Print pages given as PNG. Qt allows this on any thread."""
    painter = QPainter()
    if not painter.begin(printer):
        raise EvidiaError("The printer could not be opened. Choose another, or save the report as a PDF.")
    try:
        for number, page in enumerate(job.each("Printing", pages)):
            if number:
                printer.newPage()
            picture, paper = QImage.fromData(page), painter.viewport()
            place = QRect(
                paper.topLeft(), picture.size().scaled(paper.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            place.moveCenter(paper.center())
            painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
            painter.drawImage(place, picture)
    except BaseException:
        if isinstance(printer, QPrinter):
            printer.abort()
        raise
    finally:
        painter.end()
