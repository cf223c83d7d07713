"""What can be known of the gate's verdict before any training."""

from shelfsight.data.annotation import Dataset
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt, find_renames
from shelfsight.evaluation.gate.rules import MIN_PHOTOS
from shelfsight.evaluation.report.sentences import how_to_drop, lacks_classes
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.versions import as_served, summary_of
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.evaluate import score_photos
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log


def gate_options_for(config: RunConfig, recipe: str) -> GateOptions:
    """A run that only repeats the served model keeps the terms on which that passed."""
    served = config.workdir.served(config.name)
    if served and served.origin().recipe == recipe and (summary := summary_of(served)):
        terms = {key: getattr(summary, key) for key in ("tolerance", "drop_class", "replace")}
        return config.gate.model_copy(update=terms)
    return config.gate


def check_against_served(
    config: RunConfig, dataset: Dataset, new: Learnt, recipe: str
) -> list[str]:
    """Refuses data that lacks served classes, unless the run is not to push. Gives warnings."""
    version, gate = config.workdir.served(config.name), config.gate
    if not version or version.origin().recipe == recipe:
        return []
    version.require_whole()
    served, number = as_served(version), int(version.folder.name)
    unseen = new.photos.after(served.learnt.photos).unseen(dataset.only("eval").images)

    def answers() -> Scoreboard:
        with command_log("run"):
            return score_photos(version.folder, dataset.root, unseen)

    warnings = []
    if missing := gate.still_needed(sorted(set(served.learnt.classes) - set(new.classes))):
        renamed = find_renames(served.learnt, served.ap50, new, answers)
        if missing := [name for name in missing if name not in renamed]:
            warnings.append(f"{dataset.named} {lacks_classes(missing, number)}")
            if config.push:
                raise InputError(f"{warnings[0]}\nNothing was trained. {how_to_drop(missing)}")
    if len(unseen) < MIN_PHOTOS and gate.tolerance < 1:
        warnings.append(
            f"The gate will refuse this model. It takes {MIN_PHOTOS} eval photos that neither it "
            f"nor version {number} has trained on, and the folder has {len(unseen)}."
        )
    return warnings
