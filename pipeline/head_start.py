"""Starts a local run's helper processes early. TFX's own steps keep only one core busy."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from shelfsight.components.recipe import recipe_of, training_digest
from shelfsight.components.serving_check import checker
from shelfsight.components.versions import served_origin
from shelfsight.data.annotation import Dataset
from shelfsight.data.helpers import standing_by
from shelfsight.pipeline.config import RunConfig
from shelfsight.trainer_module.job import Plan
from shelfsight.trainer_module.processes import rehearsing_worker


@contextmanager
def head_start(
    config: RunConfig, dataset: Dataset, training: dict[str, Any]
) -> Iterator[Callable[[str], None]]:
    """Gives a function to call before each component. A helper that is not needed only ends."""
    workdir, name, options = config.workdir, config.name, config.training
    recipe = recipe_of(dataset.digest, training_digest(options, training))
    is_new = recipe != served_origin(workdir, name).recipe
    plan = Plan(
        options=options,
        classes=list(dataset.classes),
        train_images=sum(image.split == "train" for image in dataset.images),
        weights_file=training["weights"]["file"],
    )
    with ExitStack() as for_training, ExitStack() as for_push:

        def before(component: str) -> None:
            if is_new and component == "Trainer":
                for_push.enter_context(standing_by(checker()))
            if component == "Evaluator":
                for_training.close()

        if is_new:
            for_training.enter_context(rehearsing_worker(plan))
        yield before
