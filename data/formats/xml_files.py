"""Parses XML with no entity, DTD or network."""

import re
from contextlib import suppress
from pathlib import Path

from lxml import etree

from shelfsight.data.files import read_bytes
from shelfsight.data.limits import MAX_TEXT_BYTES
from shelfsight.data.problems import Unreadable


def root_tag(path: Path) -> str:
    """From the file's start alone. Empty if it shows none."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = re.sub(rb"(?s)<!--.*?-->", b"", file.read(2048).replace(b"\0", b""))
            if found := re.search(rb"<(?:\w+:)?([A-Za-z][\w.-]*)", start):
                return found[1].decode().lower()
    return ""


def parse(path: Path, limit: int = MAX_TEXT_BYTES) -> etree._Element:
    content = read_bytes(path, limit).lstrip()
    if not content:
        raise Unreadable("is an empty file")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower():
            raise Unreadable(
                "is not in the encoding that it declares, or UTF-8 if it declares none; "
                f"save it as UTF-8 ({error.msg})"
            ) from error
        if re.search(rb"&(?!#?\w+;)", content):
            raise Unreadable(f"has a bare &; write it as &amp; (line {error.lineno})") from error
        raise Unreadable(f"is not well-formed XML ({error.msg})") from error
    for entity in root.iter(etree.Entity):
        raise Unreadable(f"uses an XML entity; write its text in its place ({entity.text})")
    return root
