"""The results of commands as text."""

from datetime import datetime
from typing import TYPE_CHECKING

from rich.filesize import decimal
from rich.table import Column, Table

from shelfsight.support.phrases import counted, duration, listed
from shelfsight.support.tables import labelled, print_table, scores_line, short_path
from shelfsight.support.terminal import err, out, printable

if TYPE_CHECKING:
    from shelfsight.evaluation.gate.comparison import Comparison
    from shelfsight.pipeline.audit import Audit
    from shelfsight.pipeline.catalog import Listing
    from shelfsight.pipeline.evaluate import FolderScores
    from shelfsight.pipeline.history.comparing import Differences
    from shelfsight.pipeline.history.records import Lineage, Pruned, RunRecord
    from shelfsight.pipeline.label import Labelling
    from shelfsight.pipeline.match import Match
    from shelfsight.storage.rollback import Rollback

_SUSPECTS = 30


def print_evaluation(result: "FolderScores") -> None:
    images = counted(result.images, "image")
    out.print(
        f"{result.name} version {result.version} on {images} ({result.split}, {result.format})\n"
    )
    of_boxes = {name: value for name, value in result.metrics.items() if name.startswith("map")}
    numbers = [Column(title, justify="right") for title in ("boxes", *of_boxes)]
    table = Table(Column("class", overflow="fold"), *numbers, box=None, pad_edge=False)
    for name, scores in result.classes.items():
        values = (f"{value:.3f}" for value in (scores.ap50, scores.ap50_voc07, scores.ap))
        table.add_row(printable(name), str(scores.boxes), *values)
    boxes = sum(scores.boxes for scores in result.classes.values())
    means = (f"{value:.3f}" for value in of_boxes.values())
    table.add_row("(all)", str(boxes), *means, style="bold")
    out.print(table)
    if of_names := {n: value for n, value in result.metrics.items() if n not in of_boxes}:
        out.print(f"\n{scores_line(of_names)}")
    else:
        out.print(f"\nmap by object size: {scores_line(result.sizes)}")
    if result.report:
        out.print(f"Report: {printable(result.report)}")
    _print_notes(result.notes)


def print_runs(runs: "list[RunRecord]") -> None:
    keys = ["map50", "map"] + ["accuracy"] * any("accuracy" in (r.metrics or {}) for r in runs)
    rows = [("Run", "Name", "Started", "Status", "Duration", *keys, "Verdict", "Version")]
    for run in runs:
        scores = [
            f"{run.metrics[k]:.3f}" if run.metrics and k in run.metrics else "-" for k in keys
        ]
        when = (_local_time(run.started), str(run.status), duration(run.seconds))
        outcome = (str(run.verdict or "-"), str(run.model_version or "-"))
        rows.append((run.run_id, run.name, *when, *scores, *outcome))
    print_table(rows)


def print_lineage(lineage: "Lineage") -> None:
    data, code, weights = lineage.data, lineage.code, lineage.weights
    counts = f"{data.train_images} train and {data.eval_images} eval images"
    options = [
        f"{key}={value}" for key, value in lineage.options.items() if value not in (None, [])
    ]
    artifacts = [short_path(a.path) + " (deleted)" * a.deleted for a in lineage.artifacts.values()]
    print_table(
        [
            ("Model", f"{lineage.name}, version {lineage.version}"),
            ("Run", f"{lineage.run_id}, started {_local_time(lineage.started)}"),
            *labelled("Trained in", [lineage.promotes] if lineage.promotes else []),
            ("Metrics", scores_line(lineage.metrics)),
            *labelled("Baseline", _baseline(lineage.baseline)),
            ("Threshold", f"{lineage.score_threshold:.3f}"),
            ("Data", data.folder),
            ("", f"{counts}, {data.boxes} boxes, {len(data.skipped_files)} files skipped"),
            ("", f"digest {data.digest}"),
            ("Classes", ", ".join(data.classes)),
            *labelled("Detector", [lineage.detector_choice] if lineage.detector_choice else []),
            *labelled("Weights", _weights(weights)),
            *labelled("Recognizer", _recognizer(lineage)),
            ("Code", f"Shelfsight {code.shelfsight} on TFX {code.tfx}"),
            ("", f"digest {code.digest}"),
            *labelled("Options", [" ".join(options[i : i + 4]) for i in range(0, len(options), 4)]),
            ("Report", short_path(str(lineage.report))),
            *labelled("Artifacts", artifacts),
        ]
    )


def _weights(weights: dict[str, str]) -> list[str]:
    return [weights["source"], f"sha256 {weights['sha256']}"] if weights else []


def _recognizer(lineage: "Lineage") -> list[str]:
    lines = [lineage.recognizer_choice] if lineage.recognizer_choice else []
    if lineage.catalog_change:
        lines.append(f"this version's change: {lineage.catalog_change}")
    if recognizer := lineage.recognizer:
        lines += _weights(recognizer.weights) if recognizer.weights != lineage.weights else []
        lines.append(f"catalogue: {listed(list(recognizer.catalog), most=20) or 'empty'}")
    return lines


def print_differences(result: "Differences") -> None:
    def scores(name: str, one: float | None, other: float | None) -> tuple[str, ...]:
        change = "" if one is None or other is None else f"{other - one:+.3f}"
        return name, *("-" if value is None else f"{value:.3f}" for value in (one, other)), change

    a, b, gap = result.a, result.b, ("",) * 4
    options = [
        (n, *("-" if v is None else str(v) for v in pair), "") for n, pair in result.options.items()
    ]
    print_table(
        [
            ("Run", a.run_id, b.run_id, ""),
            ("Version", str(a.version or "-"), str(b.version or "-"), ""),
            *(scores(n, a.metrics.get(n), b.metrics.get(n)) for n in a.metrics | b.metrics),
            gap,
            ("AP50 by class", "", "", ""),
            *(scores(f"  {name}", *pair) for name, pair in result.classes.items()),
            gap,
            ("Options that differ" if options else "The options are the same.", "", "", ""),
            *((f"  {name}", *rest) for name, *rest in options),
        ]
    )
    out.print()
    changes = (
        {kind: files for kind, files in vars(result.photos).items() if files}
        if result.photos
        else {}
    )
    for kind, files in changes.items():
        out.print(printable(f"{counted(len(files), 'photo')} {kind}: {listed(files)}"))
    if not changes:
        out.print("The photos are the same." if result.photos else "A list of photos was pruned.")
    if not result.same_photos:
        err.print("Note: they were scored on different photos. See `evaluate --version`.")


def print_labelling(result: "Labelling") -> None:
    photos, boxes = (
        counted(len(result.images), "photo"),
        counted(sum(i.boxes for i in result.images), "box"),
    )
    out.print(printable(f"Wrote {photos} with {boxes} of the model's to {result.folder}"))
    out.print("Correct them in your labelling tool, and give `run` that folder after the old ones.")
    _print_notes(result.notes)


def print_audit(result: "Audit") -> None:
    rows = [("Score", "Kind", "File", "Box", "Name", "Suggested")]
    for one in result.suspects[:_SUSPECTS]:
        box, suggested = (
            x if isinstance(x, str) else ",".join(f"{c:.0f}" for c in x)
            for x in (one.box, one.suggested)
        )
        rows.append((f"{one.score:.2f}", one.kind, one.file, box, one.name or "-", suggested))
    if result.suspects:
        print_table(rows)
    more = (
        " --report shows them, and --json lists all."
        if result.suspects and not result.report
        else ""
    )
    out.print(f"{counted(len(result.suspects), 'suspect')}.{more}")
    if result.report:
        out.print(f"Report: {printable(result.report)}")
    _print_notes(result.notes)


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        err.print(f"Note: {printable(note)}")


def print_catalog(listing: "Listing") -> None:
    if listing.products:
        print_table([("Product", "Pictures"), *((n, str(c)) for n, c in listing.products.items())])
    else:
        out.print("The catalogue is empty. Add to it with `shelfsight catalog add PRODUCT IMAGE`.")
    known = f"also knows from labelled photos: {listed(listing.classes, most=20)}."
    out.print(f"\nVersion {listing.version} of {printable(f'{listing.name} {known}')}")


def print_match(result: "Match") -> None:
    judge = f"version {result.version}" if result.version else "the encoder alone"
    out.print(
        f"{'The same product' if result.same else 'Different products'}: similarity "
        f"{result.similarity:.3f}, where {judge} needs {result.threshold:.3f}."
    )


def _baseline(baseline: "Comparison | None") -> list[str]:
    if not baseline:
        return ["none"]
    lines = [f"version {baseline.version}, on the same images: {scores_line(baseline.metrics)}"]
    if baseline.ap50:
        new, served = baseline.compared["new"], baseline.compared["served"]
        lines.append(f"the gate compared {new:.3f} with {served:.3f}, on the classes both know")
    return lines


def print_rollback(result: "Rollback") -> None:
    verb = "already serves" if result.version == result.previous else "now serves"
    out.print(printable(f"{result.name} {verb} version {result.version}."))
    if withdrawn := ", ".join(map(str, result.withdrawn)):
        out.print(f"Withdrawn: {withdrawn}. `shelfsight rollback --to VERSION` brings one back.")


def print_pruned(result: "Pruned") -> None:
    freed = f"Freed {decimal(result.freed_bytes)}. Models, reports and history are kept."
    out.print(freed if result.removed else "There is nothing to prune.")


def _local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
