"""What a run prints before its first step and after its last."""

import shlex

from shelfsight.data.check.console import print_problems
from shelfsight.pipeline.history.records import RunRecord
from shelfsight.pipeline.plan import RunPlan
from shelfsight.storage.paths import in_bucket, place
from shelfsight.storage.push import Verdict
from shelfsight.storage.workdir import Workdir
from shelfsight.support.phrases import counted
from shelfsight.support.tables import labelled, print_table, scores_line, short_path
from shelfsight.support.terminal import err, out, printable


def print_plan(plan: RunPlan) -> None:
    dataset, classes = plan.dataset, plan.dataset.classes
    print_problems(dataset.problems, err)
    for warning in plan.warnings:
        err.print(f"Warning: {printable(warning)}\n", style="yellow")
    train, scored = len(dataset.only("train").images), len(dataset.only("eval").images)
    skipped = len(dataset.skipped_files)
    err.print(
        f"{plan.config.name}: {train} train and {scored} eval images, "
        + ("" if dataset.whole_photos else f"{counted(sum(classes.values()), 'box')} of ")
        + f"{counted(len(classes), 'class')} ({dataset.format})"
        + (f", {counted(skipped, 'file')} with errors skipped" if skipped else "")
    )
    if plan.detector:
        err.print(f"The detector is {plan.detector}")
    products = len(plan.recognition.catalog.products)
    catalog = f" The catalogue has {counted(products, 'product')}." if products else ""
    err.print(f"The recognizer is {plan.recognition.reason}.{catalog}")


def scores_row(metrics: dict[str, float]) -> tuple[str, str]:
    of_names = {name: value for name, value in metrics.items() if not name.startswith("map")}
    return ("Scores", scores_line(of_names)) if of_names else ("mAP", scores_line(metrics))


def print_result(run: RunRecord) -> None:
    name, version, workdir = run.name, run.model_version, Workdir(place(run.workdir))
    where = f"--workdir {shlex.quote(short_path(workdir.root))}"
    serving = f"Version {run.version} stays served." if run.version else "No version is served."
    # The reasons of a served model speak of the version that was served before it.
    reasons = [] if run.verdict == Verdict.ALREADY_SERVED else run.reasons or []
    folder = short_path(workdir.model_dir(name) / str(version))
    pushed = {
        Verdict.PUSHED: f"Version {version}, to {folder}",
        Verdict.ALREADY_SERVED: f"Nothing: this model is already served, as version {version}.",
        Verdict.WITHDRAWN: f"Nothing: this model was withdrawn, as version {version}. {serving}",
    }
    rows = [
        ("Run", run.run_id),
        scores_row(run.metrics or {}),
        *labelled("Gate", ["Passed." if run.blessed else "Refused.", *reasons]),
        *labelled("Note", run.notes or []),
        *labelled("Try", run.advice or []),
        ("Pushed", pushed.get(run.verdict or Verdict.REFUSED, f"Nothing. {serving}")),
        ("Report", short_path(str(run.report))),
    ]
    if run.verdict == Verdict.WITHDRAWN:
        rows.append(("To serve it", f"shelfsight rollback --to {version} --name {name} {where}"))
    elif run.verdict == Verdict.HELD:
        rows.append(("To serve it", f"shelfsight promote {run.run_id} {where}"))
    elif run.blessed and not in_bucket(workdir.root):
        predict = f"shelfsight predict PHOTO --name {name}"
        rows += labelled("Next", [f"shelfsight serve {where}", predict])
    out.print()
    print_table(rows)
