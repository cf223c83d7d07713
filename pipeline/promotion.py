"""`shelfsight promote`: an earlier run's model meets the gate again, against today's version."""

from collections.abc import Iterable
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
from shelfsight.pipeline.recognition import Recognition
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


@dataclass(frozen=True)
class Promotion:
    """A run that trains nothing. With a `catalog_change`, it fits the recognizer anew."""

    config: RunConfig
    trained_in: Run
    recipe: str
    detector_recipe: str
    uris: dict[str, str]
    recognition: Recognition
    catalog_change: str = ""

    def facts(self, runner: Runner) -> RunFacts:
        trained, gate = self.trained_in.facts, self.config.gate.model_dump(mode="json")
        own: dict[str, Any] = {"push": True}
        if self.config.encoder_weights:
            own["encoder_weights"] = str(self.config.encoder_weights)
        return RunFacts(
            name=trained.name,
            runner=runner,
            data=trained.data,
            options=trained.options | gate | own,
            recipe=self.recipe,
            detector_recipe=self.detector_recipe,
            detector=trained.detector,
            recognizer=self.recognition.reason,
            catalog_change=self.catalog_change,
            promotes=self.trained_in.id,
        )

    def write_inputs(self) -> None:
        self.recognition.write_inputs(self.config)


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
    if not (recipe := run.facts.recipe):
        raise InputError(f"An earlier release made {run_id}. Repeat that run to push its model.")
    if not run.model:
        raise InputError(f"{run_id} made no model: it ended before its training did.")
    if not (uris := uris_if_whole(trained, run.model)):
        raise InputError(
            f"The records or the model of {run_id} were pruned or deleted. Repeat that run."
        )
    gate = gate_of(run, GateOptions.model_fields, flags)
    config = RunConfig(name=run.name, data=workdir.root, workdir=workdir, gate=gate)
    config = config.model_copy(update={"gate": gate_options_for(config, recipe)})
    detector_recipe, reason = run.facts.detector_recipe, run.facts.recognizer
    return Promotion(config, trained, recipe, detector_recipe, uris, Recognition(reason))


def gate_of(run: Run, inherited: Iterable[str], flags: dict[str, Any]) -> GateOptions:
    recorded = {key: run.facts.options[key] for key in inherited if key in run.facts.options}
    with naming_the_option():
        return GateOptions.model_validate(recorded | flags)


def uris_if_whole(trained: Run, model: mlmd.Artifact) -> dict[str, str] | None:
    """Of all that the gate needs."""
    needed = {"examples": trained.outputs["VocExampleGen.examples"], "model": model}
    if model_run := trained.outputs.get("Trainer.model_run"):
        needed["model_run"] = model_run
    for artifact in needed.values():
        if artifact.state != mlmd.Artifact.LIVE or has_lost_files(trained.workdir, artifact):
            return None
    return {key: artifact.uri for key, artifact in needed.items()}
