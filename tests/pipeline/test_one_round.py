"""The round of docs/improving.md, and what the web app then shows. One trained model stands for
both trainings, which other tests cover."""

import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from browser_support import PHONE, chromium, needs_chromium
from command_support import shelfsight
from lxml import html
from pipeline_support import scripted_run
from playwright.sync_api import expect
from serving_support import dead_address, running

from shelfsight.data.reading import read_dataset

pytestmark = pytest.mark.xdist_group("one_round")

PAGE = (Path(__file__).parents[2] / "docs/improving.md").read_text()
LABEL, _, RUN, COMPARE, PROMOTE = re.findall(r"(?s)```sh\n(.*?)\n```", PAGE)[0].splitlines()


@pytest.fixture(scope="module")
def story(tmp_path_factory, sample_folder, exported_model):
    folder = tmp_path_factory.mktemp("round")
    work, batch = folder / "shelfsight-runs", folder / "batch-2"
    shutil.copytree(sample_folder, folder / "photos")
    shelfsight("sample", folder / "truth", "--images", 12, "--seed", 5)
    shutil.copytree(folder / "truth/JPEGImages", folder / "new-photos")
    shutil.copy(
        read_dataset(sample_folder).root / read_dataset(sample_folder).only("train").images[0].file,
        folder / "new-photos/old.jpg",
    )

    def follow(line, **settings):
        return json.loads(
            shelfsight(*shlex.split(line)[1:], "--json", cwd=folder, **settings).stdout
        )

    def trained(fn_args):
        shutil.copytree(exported_model, fn_args.serving_model_dir, dirs_exist_ok=True)

    first = scripted_run(folder / "photos", work, run_fn=trained, min_map=0.1)
    labelled = follow(LABEL.replace("100", "8"))
    drafts, marked = read_dataset(batch), [f.read_text() for f in batch.glob("Annotations/*")]
    for file in batch.glob("Annotations/*"):
        shutil.copy(folder / "truth/Annotations" / file.name, file)
    *sources, flag = shlex.split(RUN)[2:]
    assert flag == "--no-push"
    second = scripted_run(
        [folder / s for s in sources], work, run_fn=trained, min_map=0.2, push=False
    )
    compared, promoted = (
        follow(line.replace("RUN_ID", second.run_id)) for line in (COMPARE, PROMOTE)
    )
    return SimpleNamespace(**locals())


def test_label_writes_the_models_boxes_of_the_best_new_photos(story):
    files, priorities = (
        [one[key] for one in story.labelled["images"]] for key in ("file", "priority")
    )
    assert len(files) == 8 and "new-photos/old.jpg" not in files
    assert priorities == sorted(priorities, reverse=True)
    [answer] = story.follow(
        f"shelfsight predict {files[0]} --model shelfsight-runs/models/photos/1"
    )
    [draft] = [
        image for image in story.drafts.images if Path(image.file).name == Path(files[0]).name
    ]
    assert [(o.name, list(o.box)) for o in draft.objects] == [
        (d["name"], d["box"]) for d in answer["detections"]
    ]
    assert all("Model-labelled by Shelfsight: photos, version 1" in text for text in story.marked)


def test_label_never_overwrites_corrections(story):
    done = shelfsight(*shlex.split(LABEL)[1:], cwd=story.folder, status=2)
    assert "Name a new folder" in done.stderr


def test_compare_and_promote(story):
    photos = story.compared["photos"]
    assert sorted(photos["added"]) == [f"batch-2/{image.file}" for image in story.drafts.images]
    assert photos["removed"] == photos["relabelled"] == photos["moved"] == []
    assert story.compared["options"] == {"min_map": [0.1, 0.2], "push": [True, False]}
    assert story.compared["same_photos"]  # And it is the same model, so each pair is equal.
    assert all(one == pytest.approx(other) for one, other in story.compared["classes"].values())
    assert story.promoted["version"] == 2
    assert "8 photos added" in shelfsight("compare", 1, 2, cwd=story.folder).stdout


def test_audit_finds_what_was_spoilt_and_evaluate_writes_a_report(story):
    data = shutil.copytree(story.folder / "truth", story.folder / "spoilt")
    [first, *_] = (f for f in sorted(data.glob("Annotations/*")) if ">watch<" in f.read_text())
    first.write_text(first.read_text().replace(">watch<", ">wacth<", 1))
    busiest = max(set(data.glob("Annotations/*")) - {first}, key=lambda f: (f.stat().st_size, f))
    busiest.write_text("<annotation/>")
    suspects = story.follow("shelfsight audit spoilt --report audit.html")["suspects"]
    assert (first.stem, "wacth", "watch") in [
        (Path(s["file"]).stem, s["name"], s["suggested"])
        for s in suspects
        if s["kind"] == "similar_names"
    ]
    assert busiest.stem in [Path(s["file"]).stem for s in suspects if s["kind"] == "missing_box"]
    assert len(html.parse(story.folder / "audit.html").xpath("//section/div/img")) == len(suspects)

    scores = story.follow("shelfsight evaluate truth --split all --report scores.html")
    page = html.parse(story.folder / "scores.html").getroot()
    assert f"{scores['metrics']['map50']:.3f}" in page.get_element_by_id("overview").text_content()
    assert "gate" not in page.get_element_by_id("verdict").text_content()


@needs_chromium
@pytest.mark.parametrize("device", [{}, PHONE])
def test_the_pages_of_runs_and_products(story, device):
    with (
        dead_address() as dead,
        running("web", "--server", dead, "--port", 0, cwd=story.folder) as web,
        chromium() as browser,
    ):
        page = browser.new_context(**device).new_page()

        def fits():
            return (
                page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
            )

        page.goto(web.url)
        page.get_by_role("link", name="Products").click()
        expect(page.locator("figcaption")).to_have_text(list(story.compared["classes"]))
        assert page.locator("figure img").count() == 8 and fits()
        page.get_by_role("link", name="Runs").click()
        expect(page.locator("tr:has(.badge)")).to_contain_text("pushed, version 2")
        for run in (story.first, story.second):
            page.get_by_label(f"Compare {run.run_id}").check()
        assert fits()
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("summary")).to_have_text("8 added")
        assert fits()
        page.get_by_role("link", name=story.first.run_id).click()
        expect(page.get_by_role("main")).to_contain_text("Where version 1 came from")
        assert fits()
        page.get_by_role("link", name="Open its report").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Passed the gate")
        for path in ("runs", "products", f"runs/{story.first.run_id}/report"):
            assert (
                page.request.get(f"{web.url}/{path}", headers={"X-Forwarded-For": "x"}).status
                == 403
            )
