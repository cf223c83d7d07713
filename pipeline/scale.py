"""The scale that a run would choose, for the data report."""

from shelfsight.data.annotation import Dataset
from shelfsight.data.check.report import Scale
from shelfsight.trainer_module.models.choice import choose_tiling
from shelfsight.trainer_module.options import TrainingOptions


def scale_of(options: TrainingOptions, dataset: Dataset) -> Scale:
    tiling, described = choose_tiling(dataset, options.input_size, options.tiles)
    return Scale(options.input_size, described, tiling.side_for if tiling else None)
