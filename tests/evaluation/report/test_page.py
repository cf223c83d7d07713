"""The report in a real browser, with 25 classes and names that try to be markup."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from shelfsight.data.annotation import Dataset, Detection, LabelledImage, LabelledObject, Problem
from shelfsight.data.drawing import data_uri
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.comparison import Served, Shortfall
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.gate.rules import Rule
from shelfsight.evaluation.report.page import (
    LossHistory,
    Thumbnail,
    curve_points,
    loss_chart,
    render_page,
)
from shelfsight.evaluation.report.summary import summarize
from shelfsight.evaluation.scoring import Scoreboard

pytestmark = pytest.mark.xdist_group("report_page")

MARKUP = '"><img src=x onerror=alert(1)>'
ODD_NAMES = [MARKUP, "农夫山泉矿泉水", "$x$ {{ 1 }}", "W" * 100]
NAMES = ODD_NAMES + [f"product {number}" for number in range(21)]
FILE = "照片/<script>alert(2)</script>.jpg"
TRUTH = [LabelledObject(name, (40 * n, 100, 40 * n + 30, 300)) for n, name in enumerate(NAMES)]


@pytest.fixture(scope="module")
def findings():
    """The new model takes the first class for the second. The served one lacks the last."""
    new, served = Scoreboard(), Scoreboard()
    right = [Detection(item.name, 0.9, item.box) for item in TRUTH]
    new.add(TRUTH, [replace(right[0], name=NAMES[1], score=0.95), *right[1:]], FILE)
    served.add(TRUTH, right[:-1], FILE)
    before = Served(Learnt(NAMES[:-1], TrainingPhotos()), {}, Shortfall())
    found = judge(new, Learnt(NAMES, TrainingPhotos()), (served, before), LeftOut(), GateOptions())
    found.baseline.version = 3
    return found


def rendered(findings, photos):
    image = LabelledImage(FILE, "eval", 1000, 500, tuple(TRUTH), "digest")
    problems = tuple(Problem(FILE, "warning", f"has {name}") for name in NAMES)
    dataset = Dataset(Path("data"), (image,), problems)
    history = LossHistory(steps=[1, 2, 3], losses={"total": [3, 2, 1], "box": [0, 0, 0]})
    summary = summarize(findings, GateOptions(), NAMES, 3)
    return render_page("shop", findings, summary, dataset, history, photos), summary


@pytest.fixture(scope="module")
def page(findings):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    photos = {FILE: Thumbnail(data_uri(Image.new("RGB", (560, 280), "grey")), 1000, 500)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking"],
            chromium_sandbox=os.geteuid() != 0,
        )
        page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
        page.set_content(rendered(findings, photos)[0])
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
    assert loss_chart([5, 10], [4, 1]).points == "50.0,0.0 100.0,75.0"


def test_rounding_never_contradicts_the_verdict(findings):
    change = {"metrics": {"map50": 0.39996}, "baseline": None, "broken_rules": [Rule.FLOOR]}
    [reason] = summarize(findings.model_copy(update=change), GateOptions(), NAMES, 3).reasons
    assert reason == "Its score (map50) of 0.39996 is below the minimum of 0.4."


def test_page_and_summary_grow_in_step_with_the_classes():
    def sizes(classes):
        board, names = Scoreboard(), [f"product {n}" for n in range(classes)]
        for name in names:
            board.add(
                [LabelledObject(name, (0, 0, 9, 9))], [Detection(name, 1, (0, 0, 9, 9))], name
            )
        found = judge(board, Learnt(names, TrainingPhotos()), None, LeftOut(), GateOptions())
        page, summary = rendered(found, {})
        return len(page), len(summary.model_dump_json())

    assert all(large < 4.1 * small for small, large in zip(sizes(100), sizes(400), strict=True))
