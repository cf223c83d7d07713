from pathlib import Path

import pytest

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.pipeline.scale import scale_of
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.models.choice import choose_detector
from shelfsight.trainer_module.options import TrainingOptions


def photos(count, size, *sides, split="train"):
    objects = tuple(LabelledObject("can", (0, 0, side, side)) for side in sides)
    return tuple(LabelledImage(f"{n}.jpg", split, *size, objects, str(n)) for n in range(count))


def choice(images, **options):
    return choose_detector(Dataset(Path(), images, ()), TrainingOptions(**options))


@pytest.mark.parametrize(
    "images, model, side",
    [
        (photos(300, (640, 480), 100, 300), "ssd_mobile", None),
        (photos(60, (640, 480), 100, 300), "ssd_dino", None),
        (photos(60, (640, 480), 150, 160), "ssd_mobile", None),
        (photos(25, (1080, 1920), 180), "ssd_mobile", 900),
        (photos(25, (1080, 1920), 100, 180, 400), "ssd_dino", 900),
        (photos(40, (4000, 3000), 120), "ssd_mobile", 600),
        (photos(5, (4000, 3000), 50, 120, 400), "ssd_mobile", 500),
        (photos(300, (160, 160), 10), "ssd_mobile", None),  # It is enlarged as it is.
    ],
)
def test_the_training_split_chooses(images, model, side):
    for scored in ((), photos(500, (9000, 9000), 20, split="eval")):
        chosen = choice(images + scored)
        assert (chosen.model, chosen.tiling and chosen.tiling.side) == (model, side)


def test_the_slow_detector_names_the_flag_for_the_fast_one():
    assert "--model ssd_mobile" in choice(photos(60, (640, 480), 100, 300)).reason


def test_flags_override_each_part():
    shelves = photos(40, (4000, 3000), 120)
    assert choice(shelves, tiles="off").tiling is None
    chosen = choice(shelves, tiles="800", model="faster_rcnn")
    assert (chosen.model, chosen.tiling.side_for(500)) == ("faster_rcnn", 800)
    with pytest.raises(InputError, match="--tiles must be at least 317"):
        choice(shelves, tiles=100)
    with pytest.raises(ValueError, match="auto, off or a side"):
        TrainingOptions(tiles="big")


def test_the_data_report_shows_boxes_at_the_chosen_scale():
    [image, *_] = shelves = photos(40, (4000, 3000), 120)
    scale = scale_of(TrainingOptions(), Dataset(Path(), shelves, ()))
    assert scale.size_of(image.objects[0].box, image) == pytest.approx(64)
    assert "tiles of 600 pixels" in scale.described
