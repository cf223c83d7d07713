"""The results of `run`, `runs`, `lineage`, `rollback` and `prune` as text."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.filesize import decimal

from shelfsight.pipeline.progress import duration
from shelfsight.storage.paths import in_bucket, place
from shelfsight.storage.push import ALREADY_SERVED, PUSHED, REFUSED, WITHDRAWN
from shelfsight.storage.workdir import Workdir
from shelfsight.support.terminal import out, printable


def print_result(run: dict[str, Any]) -> None:
    name, version, served = run["name"], run["model_version"], run["version"]
    workdir = Workdir(place(run["workdir"]))
    where = f"--workdir {shlex.quote(_short(workdir.root))}"
    serving = f"Version {served} stays served." if served else "No version is served."
    rows = [("mAP", _metrics(run["metrics"]))]
    # The reasons of a served model speak of the version that was served before it.
    reasons = [] if run["verdict"] == ALREADY_SERVED else run["reasons"]
    rows += _labelled("Gate", ["Passed." if run["blessed"] else "Refused.", *reasons])
    rows += _labelled("Note", run["notes"]) + _labelled("Try", run["advice"])
    pushed = {
        PUSHED: f"Version {version}, to {_short(workdir.model_dir(name) / str(version))}",
        ALREADY_SERVED: f"Nothing: this model is already served, as version {version}.",
        WITHDRAWN: f"Nothing: this model was withdrawn, as version {version}. {serving}",
        REFUSED: f"Nothing. {serving}",
    }
    rows += [("Pushed", pushed[run["verdict"]]), ("Report", _short(run["report"]))]
    if run["verdict"] == WITHDRAWN:
        rows.append(("To serve it", f"shelfsight rollback --to {version} --name {name} {where}"))
    elif run["blessed"] and not in_bucket(workdir.root):
        predict = f"shelfsight predict PHOTO --name {name}"
        rows += _labelled("Next", [f"shelfsight serve {where}", predict])
    out.print()
    _print_table(rows)


def print_runs(runs: list[dict[str, Any]]) -> None:
    rows: list[tuple[str, ...]] = [
        ("Run", "Name", "Started", "Status", "Duration", "map50", "map", "Verdict", "Version")
    ]
    for run in runs:
        scores = [
            f"{run['metrics'][key]:.3f}" if run["metrics"] else "-" for key in ("map50", "map")
        ]
        when = (_local_time(run["started"]), run["status"], duration(run["seconds"]))
        outcome = (run["verdict"] or "-", str(run["model_version"] or "-"))
        rows.append((run["run_id"], run["name"], *when, *scores, *outcome))
    _print_table(rows)


def print_lineage(lineage: dict[str, Any]) -> None:
    data, code, weights = lineage["data"], lineage["code"], lineage["weights"]
    counts = f"{data['train_images']} train and {data['eval_images']} eval images"
    options = [f"{key}={value}" for key, value in lineage["options"].items() if value is not None]
    artifacts = [
        _short(artifact["path"]) + " (deleted)" * artifact["deleted"]
        for artifact in lineage["artifacts"].values()
    ]
    _print_table(
        [
            ("Model", f"{lineage['name']}, version {lineage['version']}"),
            ("Run", f"{lineage['run_id']}, started {_local_time(lineage['started'])}"),
            ("Metrics", _metrics(lineage["metrics"])),
            *_labelled("Baseline", _baseline(lineage["baseline"])),
            ("Threshold", f"{lineage['score_threshold']:.3f}"),
            ("Data", data["folder"]),
            ("", f"{counts}, {data['boxes']} boxes, {len(data['skipped_files'])} files skipped"),
            ("", f"digest {data['digest']}"),
            ("Classes", ", ".join(data["classes"])),
            *_labelled("Weights", [weights["source"], f"sha256 {weights['sha256']}"]),
            ("Code", f"Shelfsight {code['shelfsight']} on TFX {code['tfx']}"),
            ("", f"digest {code['digest']}"),
            *_labelled(
                "Options", [" ".join(options[i : i + 4]) for i in range(0, len(options), 4)]
            ),
            ("Report", _short(lineage["report"])),
            *_labelled("Artifacts", artifacts),
        ]
    )


def _baseline(baseline: dict[str, Any] | None) -> list[str]:
    if not baseline:
        return ["none"]
    lines = [f"version {baseline['version']}, on the same images: {_metrics(baseline['metrics'])}"]
    if baseline["ap50"]:
        new, served = baseline["compared"]["new"], baseline["compared"]["served"]
        lines.append(f"the gate compared {new:.3f} with {served:.3f}, on the classes both know")
    return lines


def print_rollback(result: dict[str, Any]) -> None:
    verb = "already serves" if result["version"] == result["previous"] else "now serves"
    out.print(printable(f"{result['name']} {verb} version {result['version']}."))
    if withdrawn := ", ".join(map(str, result["withdrawn"])):
        out.print(f"Withdrawn: {withdrawn}. `shelfsight rollback --to VERSION` brings one back.")


def print_pruned(result: dict[str, Any]) -> None:
    freed = f"Freed {decimal(result['freed_bytes'])}. Models, reports and history are kept."
    out.print(freed if result["removed"] else "There is nothing to prune.")


def _metrics(metrics: dict[str, float]) -> str:
    return ", ".join(f"{key} {metrics[key]:.3f}" for key in ("map50", "map50_voc07", "map"))


def _local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def _short(path: Path | str) -> str:
    path, here = place(path), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _labelled(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if index else label, line) for index, line in enumerate(lines)]


def _print_table(rows: list[Any]) -> None:
    """Rich's tables cut or fold what is wider than the screen, and these paths get copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        out.print("  ".join(padded).rstrip())
