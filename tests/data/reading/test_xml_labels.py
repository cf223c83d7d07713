import socket

import pytest
from voc_support import BOX, bndbox, crowd, file_problems, messages, tag, write, xml

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.reading import read_dataset

CUP = LabelledObject("cup", BOX)
OTHER_BOX = (1, 2, 9, 8)


def read(folder, content):
    return read_dataset(write(folder, {"a.xml": content, "a.jpg": None}))


def declared(encoding, name):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{xml(tag(name))}'


SAME = {
    "blank lines first": "\r\n  " + declared("utf-8", "cup"),
    "namespace": xml().replace("<annotation>", '<annotation xmlns="urn:x" verified="yes">'),
    "capital tags": xml().replace("annotation", "Annotation").replace("xmin", "XMin"),
    "doctype": '<!DOCTYPE annotation SYSTEM "voc.dtd">' + xml(),
    "comments": xml(tag("c<!-- a -->up") + f"<!-- {tag('bag')} -->"),
    "cdata": xml(tag("<![CDATA[cup]]>")),
    "outer spaces": xml(tag("\ufeff\n\t\u3000cup\xa0 ")),
    "number forms": xml(tag(box=("+16", "2.4e1", "\n80.000 ", "０64"))),
    "wrapped objects": xml(f"<objects>{tag()}</objects>"),
    "name last": xml(f"<object>{bndbox()}<name>cup</name></object>"),
    "parts": xml(tag(extra=f"<part><name>ear</name>{bndbox(OTHER_BOX)}</part>")),
    "cvat": xml(tag(extra="<attributes><attribute><name>size</name></attribute></attributes>")),
    "roboflow": xml(tag(extra="<polygon><x1>1</x1><y1>2</y1></polygon><occluded>0</occluded>")),
    "owner": xml("<owner><name>someone</name></owner>" + tag()),
    "same name twice": xml(tag(extra="<name>cup</name>")),
    "empty object": xml("<object/>" + tag()),
    "no size": xml(size=None),
    "empty size": xml(size=("", "")),
    "half a size": xml(size=(160, 0)),
    "unknown size": xml(size=("Unspecified", -1)),
    "decimal size": xml(size=("160.0", " 96 ")),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_with_one_reading(tmp_path, form):
    dataset = read(tmp_path, SAME[form])
    assert (file_problems(dataset), dataset.images[0].objects) == ([], (CUP,))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (xml(tag("鞋子")).encode("utf-8-sig"), "鞋子"),
        (xml(tag("鞋子")).encode("utf-16"), "鞋子"),
        (b"\xfe\xff" + declared("UTF-16", "鞋子").encode("utf-16-be"), "鞋子"),
        (declared("utf-8", "鞋子").encode("utf-16"), "鞋子"),  # Saved again in Notepad.
        (declared("GBK", "鞋子").encode("utf-8-sig"), "鞋子"),
        (declared("gb2312", "鞋子").encode("gb2312"), "鞋子"),
        (declared("GB18030", "鞋子").encode("gb18030"), "鞋子"),
        (declared("Big5", "手錶").encode("big5"), "手錶"),
        (declared("Shift_JIS", "くつ").encode("shift_jis"), "くつ"),
        (declared("EUC-KR", "신발").encode("euc-kr"), "신발"),
        (declared("windows-1251", "обувь").encode("cp1251"), "обувь"),
        (declared("ISO-8859-1", "café").encode("latin-1"), "café"),
        (xml(tag("&#38795;&#x5B50; &amp; &lt;b&gt;")), "鞋子 & <b>"),
        (xml(tag("cafe\u0301")), "café"),
        (xml(tag("tea\r\n   cup")), "tea cup"),
        (xml(tag("tea\xa0cup")), "tea cup"),
    ],
)
def test_names_in_any_encoding(tmp_path, content, name):
    dataset = read(tmp_path, content)
    assert (file_problems(dataset), dataset.classes) == ([], {name: 1})


@pytest.mark.parametrize(
    ("text", "value"),
    [("1", True), ("True", True), (" 1.0", True), ("0", False), ("false", False), ("", False)]
    + [("Unspecified", False)],
)
def test_flags(tmp_path, text, value):
    flags = f"<difficult>{text}</difficult><truncated>{text}</truncated>"
    [image] = read(tmp_path, xml(tag(extra=flags))).images
    assert image.objects == (LabelledObject("cup", BOX, value, value),)


def test_every_box_of_an_object_counts_and_so_do_nested_objects(tmp_path):
    [image] = read(tmp_path, xml(tag(extra=bndbox(OTHER_BOX) + tag("bag")))).images
    assert image.objects == (LabelledObject("cup", OTHER_BOX), CUP, LabelledObject("bag", BOX))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *[
            (xml(tag(box=(16, 24, number, 64))), "no finite number")
            for number in ("nan", "-inf", "1e999", "80px", "8_0", "80,5", "0x50", "None")
        ],
        (xml(tag(box=(16, 24, "", 64))), "lacks a coordinate (xmax, line 3)"),
        (xml(tag(box=(0.1, 0.25, 0.5, 0.75))), "from 0 to 1"),
        (xml(tag(" ")), "no name"),
        (xml("<object><name>cup</name></object>"), "no <bndbox>"),
        (xml(bndbox()), "outside any <object>"),
        (xml(tag(extra="<name>bag</name>")), "different values (<name>"),
        (xml().replace("<ymin>", "<xmin>3</xmin><ymin>"), "different values (<xmin>"),
        (xml("<size><width>9</width></size>"), "different values (<width>"),
        (xml(tag(extra="<difficult>maybe</difficult>")), "neither 0 nor 1"),
        (xml(tag("鞋子")).encode("gbk"), "save it as UTF-8"),
        (xml(tag("café")).encode("cp1252"), "save it as UTF-8"),
        (declared("no-such", "cup"), "save it as UTF-8"),
        (xml()[:-20], "not well-formed"),
        (xml() + xml(), "not well-formed"),
        (xml(tag("M&M")), "a bare &"),
        (xml("<a>" * 5000 + "</a>" * 5000), "not well-formed"),
        (" \n", "empty"),
        (xml(tag() * 1001), "more than 1,000 boxes"),
        (xml(" " * 2**23), "larger than 8 MB"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_what_is_ambiguous_or_unreadable_is_an_error(tmp_path, content, cause):
    dataset = read(tmp_path, content)
    assert dataset.images == ()
    assert cause in messages(dataset, "a.xml", "error")


def test_no_box_is_dropped_at_the_limit(tmp_path):
    with_parts = crowd(1000, extra=f"<part>{bndbox()}</part>")
    assert read(tmp_path, xml(with_parts)).classes == {"cup": 1000}


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY e SYSTEM "file://{folder}/private.txt">]',
        '[<!ENTITY % p SYSTEM "file://{folder}/private.dtd"> %p;]',
        'SYSTEM "file://{folder}/private.dtd"',
        '[<!ENTITY e SYSTEM "http://127.0.0.1:{port}/">]',
        'SYSTEM "http://127.0.0.1:{port}/"',
    ],
)
def test_entities_read_no_file_and_no_address(tmp_path, doctype):
    write(tmp_path, {"private.txt": "sesame", "private.dtd": '<!ENTITY e "sesame">'})
    with socket.create_server(("127.0.0.1", 0)) as server:
        doctype = doctype.format(folder=tmp_path, port=server.getsockname()[1])
        dataset = read(tmp_path / "data", f"<!DOCTYPE annotation {doctype}>{xml(tag('&e;'))}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert dataset.skipped_files == ["a.xml"]
    assert "sesame" not in repr(dataset)


def test_entities_are_not_expanded(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    content = f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{entities}]>{xml(tag("&e10;"))}'
    assert read(tmp_path, content).skipped_files == ["a.xml"]
