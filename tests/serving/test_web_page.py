"""The page in headless Chromium, against the real web app and model server."""

import itertools
import json

import pytest
from browser_support import PHONE, chromium, needs_chromium
from PIL import Image
from playwright.sync_api import expect
from serving_support import DEADLINE, MARKUP, RED_BOX, photo

from shelfsight.serving.limits import MAX_UPLOAD_BYTES

pytestmark = [pytest.mark.xdist_group("tiny_server"), needs_chromium]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, web):
    """Opens the page. It must ask no other host, raise no error and break no policy."""
    faults = []

    def open_page(url=web.url, **device):
        page = browser.new_context(**device).new_page()
        page.set_default_timeout(DEADLINE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page.on(
            "request", lambda r: r.url.startswith((url, "data:", "blob:")) or faults.append(r.url)
        )
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def file(content, name="shelf.png"):
    return {"name": name, "mimeType": "image/png", "buffer": content}


def drawn_box(page):
    """Where the best box lies on the screen, in the pixels of the photo."""
    box, image = page.locator(".box").last.bounding_box(), page.locator("#photo").bounding_box()
    left, top = box["x"] - image["x"], box["y"] - image["y"]
    corners = left, top, left + box["width"], top + box["height"]
    return [corner * 160 / image["width"] for corner in corners]


def test_by_keyboard_alone(visit):
    page = visit()
    with page.expect_file_chooser() as chooser:
        for _ in range(4):  # Past the three links.
            page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Choose photos")).to_be_focused()
        page.keyboard.press("Enter")
    chooser.value.set_files(file(photo()))
    expect(page.locator("#total")).to_have_text("3 objects")
    expect(page.locator("#version")).to_have_text("Answered by tiny, version 7.")
    assert drawn_box(page) == pytest.approx(RED_BOX, abs=0.5)

    page.keyboard.press("Tab")
    expect(page.get_by_label("Lowest score shown")).to_have_value("0.5")
    page.keyboard.press("Home")
    expect(page.locator(".box")).to_have_count(4)
    expect(page.locator("#counts b")).to_have_text(["2", "1", "1"])
    page.keyboard.press("End")
    expect(page.locator("#total")).to_have_text("Nothing found")

    for _ in range(7):
        page.keyboard.press("Tab")
    with page.expect_popup() as report:
        page.keyboard.press("Enter")
    expect(report.value.get_by_role("heading")).to_have_text("Tiny report")


def test_class_and_file_names_stay_text(visit):
    page = visit(bypass_csp=True)  # The page itself must be safe, without its second guard.
    page.set_input_files("#file", file(photo(), f"{MARKUP}.png"))
    expect(page.locator("#counts span")).to_have_text(["red", MARKUP, "手表"])
    expect(page.locator(".box span").nth(1)).to_have_text(f"{MARKUP} 0.70")
    assert page.locator("img[onerror]").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_phones_sideways_photo_on_a_phone(visit):
    page = visit(**PHONE)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Take a photo").tap()
    assert chooser.value.element.get_attribute("capture") == "environment"
    chooser.value.set_files(file(photo("JPEG", turned=True)))
    expect(page.locator(".box")).to_have_count(3)
    assert drawn_box(page) == pytest.approx(RED_BOX, abs=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    "event",
    [
        "new DragEvent('drop', {dataTransfer: data, bubbles: true})",
        "new ClipboardEvent('paste', {clipboardData: data, bubbles: true})",
    ],
)
def test_drop_and_paste_even_what_the_browser_cannot_show(visit, event):
    page = visit()
    script = f"""bytes => {{
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "shelf.heic"));
        document.body.dispatchEvent({event});
    }}"""
    page.evaluate(script, list(photo("HEIF")))
    expect(page.locator(".box")).to_have_count(3)
    expect(page.locator("#photo")).to_have_js_property("naturalWidth", 160)


def test_errors_replace_the_last_result(visit, tmp_path):
    page = visit()
    (tmp_path / "large.jpg").write_bytes(bytes(MAX_UPLOAD_BYTES + 1))
    for bad, message in [(file(b"text"), "not an image"), (tmp_path / "large.jpg", "than 40 MB")]:
        page.set_input_files("#file", file(photo()))
        expect(page.locator("#result")).to_be_visible()
        expect(page.locator("#error")).to_be_empty()
        page.set_input_files("#file", bad)
        expect(page.locator("#error")).to_contain_text(message)
        expect(page.locator("#result")).to_be_hidden()


def test_a_model_server_that_is_down(visit, web_without_models):
    page = visit(web_without_models.url)
    page.set_input_files("#file", file(photo()))
    expect(page.locator("#error")).to_contain_text("No model server answers")
    expect(page.locator("#error code")).to_have_text("shelfsight serve")


def test_several_photos_have_a_total_and_downloads_at_the_chosen_threshold(visit):
    page = visit()
    page.set_input_files(
        "#file",
        [file(photo(), "=a.png"), file(b"text", "bad.png"), file(photo(size=(320, 80)), "b.png")],
    )
    expect(page.locator("#total")).to_have_text("6 objects in 2 photos")
    expect(page.locator("#error")).to_contain_text("bad.png: The file is not an image")
    page.locator("#threshold").fill("0.7")
    expect(page.locator("#counts b")).to_have_text(["2", "2"])
    page.locator("#photos button").last.click()
    expect(page.locator("#file-name")).to_have_text("b.png")

    def saved(button):
        with page.expect_download() as download:
            page.get_by_role("button", name=button, exact=True).click()
        return download.value.path()

    lines = saved("CSV").read_text("utf-8-sig").splitlines()
    assert lines[:2] == ["file,name,count", '"\'=a.png","red",1'] and len(lines) == 5
    assert [len(answer["detections"]) for answer in json.loads(saved("JSON").read_bytes())] == [
        2,
        2,
    ]
    drawn = Image.open(saved("Picture"))
    assert drawn.size == (320, 80) and drawn.getpixel((240, 79)) != (255, 255, 255)


def test_a_kept_threshold_says_what_it_hides_and_colours_stay(visit):
    page = visit()
    page.set_input_files("#file", file(photo()))
    colours = "[...document.querySelectorAll('#counts li')].map(row => row.style.cssText)"
    expect(page.locator(".box")).to_have_count(3)
    before = page.evaluate(colours)
    page.locator("#threshold").fill("0.95")
    page.set_input_files("#file", file(photo(), "next.png"))
    expect(page.locator("#file-name")).to_have_text("next.png")
    expect(page.locator("#changed")).to_contain_text("hides 3 objects")
    page.get_by_role("button", name="Back to the model's 0.50").click()
    assert page.evaluate(colours) == before and len(set(before)) == 3
    assert page.evaluate(
        "import('/static/boxes.js').then(m => [0.7996, 0.57].map(m.scoreText))"
    ) == ["0.79", "0.57"]


def test_labels_stay_whole_and_apart_on_a_phone_and_zoom_enlarges(visit):
    page = visit(**PHONE)
    page.set_input_files("#file", file(photo()))
    page.locator("#threshold").fill("0")
    expect(page.locator(".box")).to_have_count(4)
    frame = page.locator("#frame").bounding_box()
    labels = [label.bounding_box() for label in page.locator(".box span:visible").all()]
    assert len(labels) == 4
    for axis, side in (("x", "width"), ("y", "height")):
        assert all(
            frame[axis] - 1 <= one[axis] <= frame[axis] + frame[side] - one[side] + 1
            for one in labels
        )
    for a, b in itertools.combinations(labels, 2):
        gaps = (
            max(a[k] - b[k] - b[s], b[k] - a[k] - a[s])
            for k, s in (("x", "width"), ("y", "height"))
        )
        assert max(gaps) > -1
    page.get_by_label("Zoom in").tap()
    assert page.locator("#frame").bounding_box()["width"] == pytest.approx(
        2 * frame["width"], abs=2
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_hung_request_is_cancelled_and_tried_again_in_landscape(visit):
    page = visit(**PHONE | {"viewport": {"width": 740, "height": 320}})
    page.route("**/api/detect", lambda route: None, times=1)
    page.set_input_files("#file", file(photo()))
    page.get_by_role("button", name="Cancel").tap()
    expect(page.locator("#error")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Try again").tap()
    expect(page.locator("#total")).to_have_text("3 objects")


def test_nudging_the_picture_is_no_drop_and_a_missing_report_is_a_page(visit, web):
    page = visit()
    page.set_input_files("#file", file(photo()))
    page.locator("#frame").drag_to(page.locator("#total"), source_position={"x": 300, "y": 9})
    expect(page.locator("#error")).to_be_empty()
    page.goto(f"{web.url}/report/9")
    expect(page.get_by_role("alert")).to_have_text(
        "The work folder has no report for this version."
    )
