import base64
import io
import json
import os
import resource
import runpy
import subprocess

import lxml.html
import pytest
from command_support import shelfsight
from PIL import Image
from voc_support import encode, labelled, png_claiming, snapshot, tag, turned, write, xml

from shelfsight.cli import main
from shelfsight.data.check import check_folder
from shelfsight.data.check.report import GALLERY_IMAGES, Scale, choose_gallery, render_report
from shelfsight.data.reading import read_dataset
from shelfsight.support.errors import InputError

GOOD = labelled("train/a", "train/b", "val/c") | {"train/b.xml": xml(tag() + tag("[b]鞋子"))}


def rows(page, section):
    found = page.xpath(f"//section[@id='{section}']//tr[td]")
    return [[" ".join(cell.text_content().split()) for cell in row] for row in found]


def test_json_is_printed_with_errors_too(tmp_path):
    write(tmp_path, GOOD | {"train/lost.xml": None})
    findings = json.loads(shelfsight("check", tmp_path, "--json", status=2).stdout)
    assert findings["classes"] == {"[b]鞋子": 1, "cup": 3}
    assert findings["images"][2] == {
        "file": "val/c.jpg",
        "split": "eval",
        "width": 160,
        "height": 96,
        "objects": [{"name": "cup", "box": [16, 24, 80, 64], "difficult": False}],
    }
    error = {"file": "train/lost.xml", "severity": "error"}
    assert error | {"message": "has no image of the same name"} in findings["problems"]


def test_counts_and_grouped_problems_are_printed_without_tensorflow(tmp_path):
    write(tmp_path, GOOD | dict.fromkeys(f"train/\x1b[2J{n}.jpg" for n in range(8)))
    done = shelfsight("check", tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    lines = [line.split() for line in done.stdout.splitlines()]
    for counts in (["cup", "2", "1", "3"], ["[b]鞋子", "1", "0", "1"], ["Images", "2", "1", "3"]):
        assert counts in lines
    assert done.stdout.count("has no labels") == 1
    assert "8 files" in done.stdout and "and 3 more" in done.stdout and "\x1b" not in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "lxml" in imported and not imported & {"tensorflow", "apache_beam", "matplotlib"}


def test_files_past_the_limits_are_refused_in_little_memory(tmp_path):
    write(tmp_path, labelled(*"abcd") | {"a.jpg": png_claiming(12_000, 12_000)})
    write(tmp_path, {"b.xml": xml(tag() * 20_000)})
    for name in ("c.xml", "d.jpg"):
        os.truncate(tmp_path / name, 3 * 2**30)
    done = shelfsight(
        *("check", tmp_path, "--json"),
        status=2,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
    )
    problems = json.loads(done.stdout)["problems"]
    refused = [problem["file"] for problem in problems if "the limit" in problem["message"]]
    assert refused == ["a.jpg", "b.xml", "c.xml", "d.jpg"]


def test_the_page_shows_balance_sizes_and_problems(tmp_path):
    data = write(tmp_path / "data", GOOD | {"val/c.xml": xml(tag(box=(0, 0, 4, 3)))})
    write(data, ["train/lost.xml"])
    check_folder(data, tmp_path / "new/page.html", lambda _: Scale(320))
    page = lxml.html.parse(tmp_path / "new/page.html")
    # 64x40 of 160x96 is 128x133 at the input, and 4x3 is 8x10.
    assert rows(page, "classes") == [
        ["cup", "2", "1", "131 px", ""],
        ["[b]鞋子", "1", "0", "131 px", ""],
    ]
    sizes = {row[0]: row[1] for row in rows(page, "sizes") if row[1] != "0"}
    assert sizes == {"6 to 12": "1", "96 to 192": "3"}
    assert ["train/lost.xml", "Error: has no image of the same name"] in rows(page, "problems")
    assert all(link.startswith(("data:", "#")) for _, _, link, _ in page.getroot().iterlinks())


def test_the_gallery_draws_boxes_on_the_upright_photo(tmp_path):
    write(tmp_path, {"a.xml": None, "a.jpg": turned("JPEG", 6)})
    page = lxml.html.fromstring(render_report(read_dataset(tmp_path), Scale(320)))
    [uri], [style] = page.xpath("//img/@src"), page.xpath("//label/div/@style")
    shown = Image.open(io.BytesIO(base64.b64decode(uri.split(",")[1])))
    assert shown.size == (160, 96)
    assert shown.getpixel((70, 55)) == pytest.approx((200, 30, 30), abs=10)
    assert style.startswith("left:10.00%;top:25.00%;width:40.00%;height:41.67%")
    assert (
        "refuses this folder: it has an empty" in page.get_element_by_id("verdict").text_content()
    )


def test_the_gallery_has_rare_classes_and_changed_files(tmp_path):
    files = labelled(*range(90)) | {"7.xml": xml(tag("rare")), "8.xml": xml(tag(box=(9, 9, 2, 2)))}
    chosen = [image.file for image in choose_gallery(read_dataset(write(tmp_path, files)))]
    assert len(chosen) == GALLERY_IMAGES
    assert {"7.jpg", "8.jpg"} <= set(chosen[:2])


def test_names_stay_text_on_the_page(tmp_path):
    stem = os.fsdecode(b'"><script>\xff')
    files = {f"{stem}.xml": xml(tag("&lt;script&gt;{{7*7}}")), f"{stem}.jpg": None}
    files |= {f"{stem}2.jpg": encode(Image.new("L", (1, 1)))}
    html = render_report(read_dataset(write(tmp_path / "<script>", files)), Scale(320)).encode()
    page = lxml.html.fromstring(html)
    assert page.xpath("//script") == []
    assert rows(page, "classes")[0][0] == "<script>{{7*7}}"


def test_an_empty_folder_has_a_page(tmp_path):
    page = lxml.html.fromstring(render_report(read_dataset(tmp_path), Scale(320)))
    assert "no usable image" in rows(page, "problems")[0][1]


def test_the_page_is_not_written_into_the_data(tmp_path):
    before = snapshot(write(tmp_path, GOOD))
    with pytest.raises(InputError, match="never written to"):
        check_folder(tmp_path, tmp_path / "train/a.xml", lambda _: Scale(320))
    assert snapshot(tmp_path) == before


def test_the_reference_folders(shared, tmp_path, monkeypatch, capsys):
    def run_in_this_process(command, **_):  # Saves 35 starts of Python.
        with pytest.raises(SystemExit) as stopped:
            main(command[1:])
        return subprocess.CompletedProcess(command, stopped.value.code or 0, *capsys.readouterr())

    cases = runpy.run_path(str(shared / "voc-cases/cases.py"))
    monkeypatch.setattr(subprocess, "run", run_in_this_process)
    faults = {}
    for name, (write_case, want) in cases["CASES"].items():
        write_case(tmp_path / name)
        faults[name] = cases["fault"](tmp_path / name, want, "shelfsight")
    assert len(faults) >= 35 and {name: fault for name, fault in faults.items() if fault} == {}
