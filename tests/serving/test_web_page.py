"""The page in headless Chromium, against the real web app and model server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving_support import DEADLINE, MARKUP, RED_BOX, photo

from shelfsight.serving.limits import MAX_UPLOAD_BYTES

pytestmark = [
    pytest.mark.xdist_group("tiny_server"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed"),
]
expect.set_options(timeout=DEADLINE * 1000)

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser, web):
    """Opens the page. It must ask no other host, raise no error and break no policy."""
    faults = []

    def open_page(url=web.url, **device):
        page = browser.new_context(**device).new_page()
        page.set_default_timeout(DEADLINE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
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
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Choose a photo")).to_be_focused()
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

    for _ in range(3):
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
