"""`shelfsight promote`: an earlier run's model meets the gate again, against today's version."""

from dataclasses import dataclass
from typing import Any

from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.pipeline.config.loading import naming_the_option
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.history.cache import has_lost_files
from shelfsight.pipeline.history.records import RunFacts, Runner
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import open_history
from shelfsight.pipeline.preflight import gate_options_for
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError

_NEEDED = {
    "examples": "VocExampleGen.examples",
    "model": "Trainer.model",
    "model_run": "Trainer.model_run",
}


@dataclass(frozen=True)
class Promotion:
    config: RunConfig
    trained_in: Run
    recipe: str
    uris: dict[str, str]

    def facts(self, runner: Runner) -> RunFacts:
        trained, gate = self.trained_in.facts, self.config.gate.model_dump(mode="json")
        return RunFacts(
            name=trained.name,
            runner=runner,
            data=trained.data,
            options=trained.options | gate | {"push": True},
            recipe=self.recipe,
            promotes=self.trained_in.id,
        )


def plan_promotion(
    workdir: Workdir, name: str | None, run_id: str, flags: dict[str, Any]
) -> Promotion:
    """The gate's options are the run's own, but for those in `flags`."""
    workdir = Workdir(workdir.root.absolute())
    with open_history(workdir) as history:
        run = history.run(run_id)
        trained = history.training_of(run)
    if name and name != run.name:
        raise InputError(f"{run_id} is a run of {run.name}, not of {name}.")
    if not trained.facts.recipe:
        raise InputError(f"An earlier release made {run_id}. Repeat that run to push its model.")
    if "Trainer.model" not in trained.outputs:
        raise InputError(f"{run_id} made no model: it ended before its training did.")
    if not all(_is_whole(workdir, trained.outputs[output]) for output in _NEEDED.values()):
        raise InputError(
            f"The records or the model of {run_id} were pruned or deleted. Repeat that run."
        )
    recorded = {k: v for k, v in run.facts.options.items() if k in GateOptions.model_fields}
    with naming_the_option():
        gate = GateOptions.model_validate(recorded | flags)
    config = RunConfig(name=run.name, data=workdir.root, workdir=workdir, gate=gate)
    config = config.model_copy(update={"gate": gate_options_for(config, trained.facts.recipe)})
    uris = {key: trained.outputs[output].uri for key, output in _NEEDED.items()}
    return Promotion(config, trained, trained.facts.recipe, uris)


def _is_whole(workdir: Workdir, artifact: mlmd.Artifact) -> bool:
    return artifact.state == mlmd.Artifact.LIVE and not has_lost_files(workdir, artifact)
