"""The report in a real browser, with 25 classes and names that try to be markup."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from shelfsight.components.report.page import curve_points, loss_chart, render_page
from shelfsight.components.report.photos import Photo
from shelfsight.components.report.summary import Facts, Served, summarize
from shelfsight.data.annotation import Dataset, Detection, LabelledImage, LabelledObject, Problem
from shelfsight.data.drawing import data_uri
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.findings import describe_baseline, describe_model

pytestmark = pytest.mark.xdist_group("report_page")

MARKUP = '"><img src=x onerror=alert(1)>'
ODD_NAMES = [MARKUP, "农夫山泉矿泉水", "$x$ {{ 1 }}", "W" * 100]
NAMES = ODD_NAMES + [f"product {number}" for number in range(21)]
FILE = "照片/<script>alert(2)</script>.jpg"
TRUTH = [LabelledObject(name, (40 * n, 100, 40 * n + 30, 300)) for n, name in enumerate(NAMES)]


@pytest.fixture(scope="module")
def facts():
    """The new model takes the first class for the second. The served one lacks the last."""
    new, served = Scoreboard(), Scoreboard()
    right = [Detection(item.name, 0.9, item.box) for item in TRUTH]
    new.add(TRUTH, [replace(right[0], name=NAMES[1], score=0.95), *right[1:]], FILE)
    served.add(TRUTH, right[:-1], FILE)
    baseline = describe_baseline(new, NAMES, served, NAMES[:-1])
    image = LabelledImage(FILE, "eval", 1000, 500, tuple(TRUTH), "digest")
    problems = tuple(Problem(FILE, "warning", f"has {name}") for name in NAMES)
    return Facts(
        name="shop",
        min_map=0.3,
        tolerance=0.02,
        blessed=False,
        failed_rules={"map50_compared"},
        findings=describe_model(new) | {"baseline": baseline},
        dataset=Dataset(Path("data"), (image,), problems),
        history={"steps": [1, 2, 3], "losses": {"total": [3, 2, 1], "box": [0, 0, 0]}},
        served=Served(3, frozenset()),
    )


@pytest.fixture(scope="module")
def page(facts):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    photos = {FILE: Photo(data_uri(Image.new("RGB", (560, 280), "grey")), 1000, 500)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking"],
            chromium_sandbox=os.geteuid() != 0,
        )
        page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
        page.set_content(render_page(facts, summarize(facts), photos))
        yield page
        browser.close()


def test_the_verdict_is_first_and_nothing_is_wider_than_a_phone(page):
    heading = page.locator("h1")
    assert heading.inner_text().startswith("Refused")
    assert heading.bounding_box()["y"] < 100
    assert "0.938 against 1.000 for version 3" in page.inner_text("#verdict")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_names_stay_text_and_the_page_needs_no_other_file(page):
    for section in ("#classes", "#curves", "#confusion", "#warnings"):
        assert all(name in page.text_content(section) for name in ODD_NAMES)
    assert FILE in page.inner_text("#worst")
    assert page.locator("script, link, [href], [onerror], [src]:not([src^='data:'])").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [560, 560]


def test_chinese_names_bring_their_own_glyphs(page):
    statuses = page.evaluate("document.fonts.ready.then(all => [...all].map(font => font.status))")
    assert statuses == ["loaded"]


def test_classes_are_shown_against_the_served_model(page):
    rows = [row.split("\t") for row in page.locator("#classes tr").all_inner_texts()]
    numbers = {
        row[0].split(" 1 object")[0]: [cell.strip() for cell in row[-2:]] for row in rows[1:]
    }
    assert list(numbers.items())[0] == (MARKUP, ["0.000", "1.000"])
    assert numbers[NAMES[-1]] == ["1.000", "–"]
    bars = [bar.bounding_box()["width"] for bar in page.locator(".bars .new").all()]
    assert bars[-1] > 50
    assert bars[:2] == pytest.approx([0, bars[-1] / 2], abs=1)
    assert page.locator("#curves polyline.new").count() == 25
    assert page.locator("#curves polyline.served").count() == 24
    assert page.locator("#losses polyline").count() == 2
    assert f"It took {MARKUP} for {NAMES[1]} once." in page.inner_text("#confusion")


def test_a_box_lies_on_its_place_in_the_photo(page):
    photo, box = (page.locator(part).first.bounding_box() for part in ("#worst img", ".box.missed"))
    scale = 1000 / photo["width"]
    place = [box["x"] - photo["x"], box["y"] - photo["y"], box["width"], box["height"]]
    assert [value * scale for value in place] == pytest.approx([0, 100, 30, 200], abs=1)


def test_chart_coordinates():
    assert curve_points([1, 1, 1, 0.5, 0]) == "0,0.0 50,0.0 75,50.0 100,100.0"
    assert loss_chart([5, 10], [4, 1])["points"] == "50.0,0.0 100.0,75.0"


def test_rounding_never_contradicts_the_verdict(facts):
    findings = facts.findings | {"metrics": {"map50": 0.29996}}
    [reason] = summarize(replace(facts, findings=findings, failed_rules={"map50"}, served=None))[
        "reasons"
    ]
    assert reason == "Its score (map50) of 0.29996 is below the minimum of 0.3."
