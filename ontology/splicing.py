"""Changing a few elements of an XML file, and leaving every other byte of it as it was."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_INDENT = "    "


@dataclass(eq=False)
class Element:
    """Names are whole IRIs. Places count bytes."""

    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    start: int
    opened: int  # Just after its start tag.
    end: int = 0
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    def walk(self) -> Iterator["Element"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class New:
    """An element to write. A name is a namespace that ends in `#`, and a word."""

    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    content: "str | list[New]" = ""


class Source:
    """`content` must have passed `parse_xml`, which holds it to the limits."""

    def __init__(self, content: bytes) -> None:
        self._codec = _codec(content)
        self._data = content.decode(self._codec).encode()
        self._newline = "\r\n" if b"\r\n" in self._data else "\n"
        self._changes: list[tuple[int, int, bytes]] = []
        self._prefixes: dict[str, str] = {}
        self.root = self._parse()

    def remove(self, element: Element) -> None:
        start = element.start
        while self._data[start - 1] in b" \t\r\n":
            start -= 1
        self._changes.append((start, element.end, b""))

    def prepend(self, parent: Element, new: New) -> None:
        self._changes.append((parent.opened, parent.opened, self._written(new, _depth(parent)).encode()))

    def append(self, parent: Element, new: New | Element) -> None:
        """An `Element` of the file is copied."""
        if isinstance(new, New):
            text = self._written(new, _depth(parent)).encode()
        else:
            text = (self._newline + _INDENT).encode() + self._data[new.start : new.end]
        at = parent.children[-1].end if parent.children else parent.opened
        self._changes.append((at, at, text))

    def content(self) -> bytes:
        pieces, at = [], 0
        for start, end, text in sorted(self._changes, key=lambda change: change[:2]):
            pieces += [self._data[at:start], text]
            at = max(at, end)
        return b"".join([*pieces, self._data[at:]]).decode().encode(self._codec, "xmlcharrefreplace")

    def _written(self, new: New, depth: int) -> str:
        declared: dict[str, str] = {}

        def qualified(name: str, is_attribute: bool = False) -> str:
            space, _, word = name.rpartition("#")
            prefix = self._prefixes.get(space + "#")
            if space and (prefix is None or (is_attribute and not prefix)):
                prefix = declared.setdefault(space + "#", f"evidia-{len(declared)}")
            return f"{prefix}:{word}" if space and prefix else word

        tag, line = qualified(new.name), self._newline + _INDENT * depth
        pairs = [(qualified(key, True), value) for key, value in new.attributes.items()]
        pairs += [(f"xmlns:{prefix}", space) for space, prefix in declared.items()]
        start = tag + "".join(f" {key}={quoteattr(value)}" for key, value in pairs)
        if not new.content:
            return f"{line}<{start}/>"
        if isinstance(new.content, str):
            return f"{line}<{start}>{escape(new.content)}</{tag}>"
        return f"{line}<{start}>{''.join(self._written(n, depth + 1) for n in new.content)}{line}</{tag}>"

    def _parse(self) -> Element:
        parser = expat.ParserCreate("utf-8", namespace_separator=" ")
        parser.buffer_text = True
        top = Element("", {}, None, 0, 0)
        stack = [top]

        def tag_end() -> int:
            tag = _TAG.match(self._data, parser.CurrentByteIndex)
            assert tag is not None  # No entity may hold markup.
            return tag.end()

        def start(name: str, attributes: dict[str, str]) -> None:
            named = {key.replace(" ", ""): value for key, value in attributes.items()}
            element = Element(name.replace(" ", ""), named, stack[-1], parser.CurrentByteIndex, tag_end())
            stack[-1].children.append(element)
            stack.append(element)

        def end(_: str) -> None:
            element = stack.pop()
            empty = self._data[element.opened - 2 : element.opened] == b"/>"
            element.end = element.opened if empty else tag_end()

        def text(data: str) -> None:
            if not stack[-1].children:
                stack[-1].text += data

        def namespace(prefix: str | None, space: str | None) -> None:
            if not top.children:
                self._prefixes.setdefault(space or "", prefix or "")
            else:  # Somewhere within, the prefix means something else.
                self._prefixes = {
                    s: p for s, p in self._prefixes.items() if p != (prefix or "") or s == space
                }

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartNamespaceDeclHandler = text, namespace
        parser.Parse(self._data, True)
        return top.children[0]


def _depth(element: Element) -> int:
    return _depth(element.parent) + 1 if element.parent else 0


def _codec(content: bytes) -> str:
    """One that keeps a byte order mark as a character, so that it is written back."""
    if content.startswith((codecs.BOM_UTF16_LE, b"<\0")):
        return "utf-16-le"
    if content.startswith((codecs.BOM_UTF16_BE, b"\0<")):
        return "utf-16-be"
    stated = _ENCODING.match(content)
    return stated[1].decode() if stated else "utf-8"
