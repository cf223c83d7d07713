import pytest
from pydantic import ValidationError

from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.schedule import learning_rates


@pytest.mark.parametrize(
    "settings, middle, last",
    [
        ({"schedule": "cosine"}, 0.505, 0.01),
        ({"schedule": "fixed"}, 1, 1),
        ({"schedule": "exponential"}, 0.1, 0.01),
        ({"schedule": "polynomial", "polynomial_power": 2}, 0.2575, 0.01),
        ({"schedule": "steps", "drop_steps": [60, 100]}, 0.1, 0.01),
    ],
)
def test_schedules(settings, middle, last):
    options = TrainingOptions(learning_rate=1, warmup_steps=10, end_learning_rate=0.01, **settings)
    rates = list(map(learning_rates(options, 111), (0, 4, 10, 60, 110)))
    assert rates == pytest.approx([0.1, 0.5, 1, middle, last], rel=1e-5)


def test_steps_follow_the_data_unless_given():
    assert [TrainingOptions().total_steps(photos) for photos in (64, 256)] == [500, 1000]
    assert TrainingOptions(steps=7).total_steps(5000) == 7


def test_the_rate_drops_at_the_named_steps():
    options = TrainingOptions(learning_rate=1, warmup_steps=2, schedule="steps", drop_steps=[6, 4])
    rates = list(map(learning_rates(options, 8), range(8)))
    assert rates == pytest.approx([0.5, 1, 1, 1, 0.1, 0.1, 0.01, 0.01])


@pytest.mark.parametrize(
    "settings, named",
    [
        ({"workers": 3}, "multiple of workers"),
        ({"model": "ssd_vgg_300", "input_size": 320}, "input_size must be 300"),
        ({"steps": 5, "warmup_steps": 5}, "warmup_steps"),
        ({"end_learning_rate": 1}, "end_learning_rate"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"drop_steps": [5]}, "drop_steps"),
        ({"schedule": "steps", "drop_steps": [5], "steps": 5}, "drop_steps"),
    ],
)
def test_options_that_contradict_each_other_are_refused(settings, named):
    with pytest.raises(ValidationError, match=named):
        TrainingOptions(**settings)
