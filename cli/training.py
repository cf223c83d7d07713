"""The commands that make and judge models."""

from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shelfsight.cli.arguments import (
    AnyWork,
    AsJson,
    Config,
    Data,
    Name,
    NamedData,
    Report,
    SkipInvalid,
    Work,
    given,
    option,
    show,
    with_flags,
)
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.pipeline.config.options import OPTIONS
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir
from shelfsight.support.errors import REFUSED_BY_GATE

if TYPE_CHECKING:
    from shelfsight.pipeline.history.records import RunRecord
    from shelfsight.pipeline.plan import RunPlan
    from shelfsight.pipeline.promotion import Promotion

app = typer.Typer()


class SplitChoice(str, Enum):
    eval = "eval"
    train = "train"
    all = "all"


@app.command()
@with_flags(OPTIONS)
def run(
    data: NamedData,
    workdir: Work = DEFAULT_WORKDIR,
    config: Config = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Convert, validate, train, score, and push the model if it is good enough."""
    from shelfsight.pipeline.config.loading import load_config
    from shelfsight.pipeline.plan import plan_run

    carry_out(plan_run(load_config(data, workdir, config, given(flags))), as_json)


@app.command()
@with_flags(GateOptions.model_fields)
def promote(
    run_id: str,
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Push an earlier run's model, through the gate. Options left out are the run's own."""
    from shelfsight.pipeline.promotion import plan_promotion

    carry_out(plan_promotion(Workdir(place(workdir)), name, run_id, given(flags)), as_json)


def carry_out(plan: "RunPlan | Promotion | RunRecord", as_json: bool) -> None:
    from shelfsight.pipeline.console import print_result
    from shelfsight.pipeline.history.records import RunRecord
    from shelfsight.pipeline.local.runner import run_locally

    record = plan if isinstance(plan, RunRecord) else run_locally(plan)
    show(record, as_json, print_result)
    if not record.blessed:
        raise typer.Exit(REFUSED_BY_GATE)


@app.command()
def evaluate(
    data: Data,
    split: Annotated[
        SplitChoice | None,
        option(
            "Default: the folder's eval split or, if it has none, all that is new to the model."
        ),
    ] = None,
    name: Name = None,
    version: Annotated[int | None, option("Default: the served version.")] = None,
    workdir: Work = DEFAULT_WORKDIR,
    skip_invalid: SkipInvalid = False,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Score a pushed model on a labelled folder."""
    from shelfsight.cli.tables import print_evaluation
    from shelfsight.pipeline.evaluate import evaluate_folder

    chosen = split.value if split else None
    result = evaluate_folder(data, Workdir(workdir), name, version, chosen, skip_invalid, report)
    show(result, as_json, print_evaluation)
