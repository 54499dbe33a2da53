import io
import json
import unicodedata
import zlib
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
import typst
from PIL import Image

from engine.errors import EvidiaError
from engine.reports import case_fonts, case_print
from engine.reports.case_document import Columns, Content, Document, Heading, Panel, Picture, Table, Text
from engine.reports.case_pictures import scale_bar
from tests.made_case import pdf_pages

WHEN = datetime(2026, 1, 1, tzinfo=UTC)
MARKUP = '#read("x") $a$ *b* <i>c</i> {{ 7*7 }} \\ // d'


def document(*blocks, title="Case 1", patient="Müller"):
    return Document(title, patient, "DRAFT, not signed", True, "For research use only.", blocks)


def pdf(made):
    return case_print.pdf(made, WHEN).files[0]


def picture(caption=""):
    file = io.BytesIO()
    Image.new("RGB", (40, 80), "red").save(file, "JPEG")
    return Picture(file.getvalue(), 0.5, caption, 0.25, "50 µm")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.words = set(), [], []
        self.feed(html.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


def test_text_stays_text_wherever_it_stands():
    blocks = Heading(MARKUP, 2), Panel("expert", "x", [Text(MARKUP)]), Table([MARKUP], [[MARKUP]], [1])
    made = document(*blocks, picture(MARKUP), patient=MARKUP + "<script>")
    assert pdf_pages(pdf(made))[0].count(MARKUP) == 5
    page = Page(case_print.html(made))
    assert page.words.count(MARKUP) == 5 and "script" not in page.tags
    assert [source[:23] for source in page.sources] == ["data:image/jpeg;base64,"]


def test_every_page_has_the_case_and_the_notice_and_a_long_text_loses_no_line():
    lines = [f"Line {number}." for number in range(90)]
    tall = Columns(
        [[Panel("expert", "x", [Text("\n".join(lines))])], [Table((), [["\n".join(lines)]], [1])]], [1, 1]
    )
    with pypdfium2.PdfDocument(file := pdf(document(Heading("slide.svs", 2), tall))) as opened:
        visible = " ".join(page.get_textpage().get_text_bounded() for page in opened)
    pages = pdf_pages(file)
    assert len(pages) > 1 and all(visible.count(line) == 2 for line in lines)
    assert ["Continued: slide.svs" in page for page in pages[:2]] == [False, True]
    for words in ("Case 1", "Müller", "DRAFT, not signed", "For research use only."):
        assert all(words in page for page in pages)


def test_a_long_name_wraps_and_a_long_note_runs_on_beside_short_cells():
    table = Table(("Name", "Note"), [("é_x" * 100, "word\n" * 120)], (1, 1))
    with pypdfium2.PdfDocument(pdf(document(table))) as opened:
        visible = "".join(page.get_textpage().get_text_bounded() for page in opened)
    assert (visible.count("é"), visible.count("word")) == (100, 120)


def test_a_scale_bar_is_printed_in_proportion_to_its_picture():
    page = np.array(
        Image.open(io.BytesIO(case_print.pages(document(picture()), 100).files[0])).convert("RGB")
    )
    red = (page[..., 0] > 240) & (page[..., 1] < 30)
    rows, columns = np.nonzero(red)
    under = page[rows.max() + 2 : rows.max() + 22, columns.min() :].max(axis=2) < 120
    bar = max(np.argmin(row[1:]) + 1 for row in under)
    assert bar == pytest.approx((np.ptp(columns) + 1) / 4, abs=1.5)


@pytest.mark.parametrize(
    ("width", "mpp", "share", "text"),
    [
        (1000, 0.25, 0.2, "50 µm"),
        (80_000, 0.5, 0.25, "10 mm"),
        (1000, None, 0.2, "200 px (pixel size unknown)"),
    ],
)
def test_a_scale_bar_is_round_and_invents_no_pixel_size(width, mpp, share, text):
    assert scale_bar(width, mpp) == (pytest.approx(share), text)


@pytest.fixture
def no_system_fonts(monkeypatch):
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[case_fonts._OWN])
    for module in (case_fonts, case_print):
        monkeypatch.setattr(module, "installed", lambda: fonts)


def test_accents_and_arabic_need_no_font_and_arabic_runs_from_the_right(no_system_fonts):
    names = "Nguyễn Zoë Łukasz Иванов Παπάς"
    printed = case_print.pdf(document(Text(unicodedata.normalize("NFD", names)), Text("محمد")), WHEN)
    assert printed.missing_fonts == [] and names in pdf_pages(printed.files[0])[0]
    with pypdfium2.PdfDocument(printed.files[0]) as opened:
        text = opened[0].get_textpage()
        lefts = [text.get_charbox(text.get_text_range().index(letter))[0] for letter in "حد"]
    assert lefts[0] > lefts[1] > 450


def test_a_missing_font_is_named_to_the_user_and_on_the_page(no_system_fonts):
    printed = case_print.pdf(document(Text("สมชาย"), patient="王小明"), WHEN)
    thai, chinese = printed.missing_fonts
    assert "Noto Sans Thai" in thai and "Noto Sans CJK" in chinese and "U+738B" in chinese
    assert "Noto Sans CJK" in pdf_pages(printed.files[0])[0]


def test_chinese_prints_where_the_computer_has_a_font():
    printed = case_print.pdf(document(Text("王小明")), WHEN)
    if not any("CJK" in family for family in case_fonts.installed().families()):
        pytest.skip("this computer has no Noto CJK font")
    assert printed.missing_fonts == [] and "王小明" in pdf_pages(printed.files[0])[0]
    assert b"LastResort" not in printed.files[0]


def test_content_of_format_1_still_prints():
    """The file holds every kind of block, and is never changed."""
    stored = Path(__file__).with_name("case_content_1.json").read_bytes()
    content = Content.from_bytes(zlib.compress(stored))
    assert Content.from_bytes(content.to_bytes()) == content and content.bases["1"].name == "a.png"
    words = " ".join(pdf_pages(pdf(document(*content.opening, *content.summary, *content.evidence))))
    assert all(
        each in words for each in ("Müller", "malignant 90%", "50 µm", "against", "nest", "Tissue image")
    )
    with pytest.raises(EvidiaError, match="newer Evidia"):
        Content.from_bytes(zlib.compress(json.dumps(json.loads(stored) | {"format": 2}).encode()))
