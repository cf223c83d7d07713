"""The detector before its first step."""

from shelfsight.support.errors import InputError
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.models import building, imagenet
from shelfsight.trainer_module.models.detector import Detector
from shelfsight.trainer_module.models.trained import TrainedWeights


def starting_detector(job: Job, precision: str = "float32") -> tuple[Detector, str | None]:
    """Also a note for the user, if more weights start at random than they would expect."""
    options = job.options
    detector = building.build_detector(options, len(job.classes), precision)
    if not options.fine_tune_from:
        fresh = building.assign(detector, imagenet.read(options.model, job.weights_file))
        note = "The detector uses none of the ImageNet weights, so it starts from random ones."
        return detector, note if len(fresh) == len(detector.weights) else None
    earlier = TrainedWeights.load(job.weights_file)
    if earlier.own_detector and not building.own_detector(options):
        raise InputError(f"--module-file must define the `detector` of {options.fine_tune_from}")
    arrays = earlier.for_classes(job.classes, building.arrays_of(detector))
    if not (fresh := building.assign(detector, arrays)):
        return detector, None
    if len(fresh) == len(detector.weights):
        raise InputError(f"--fine-tune-from: no weight of {options.fine_tune_from} fits `detector`")
    missing = f"{len(fresh)} of the {len(detector.weights)} weights, such as {fresh[0]}"
    return detector, f"The source has nothing that fits {missing}. They start afresh."
