"""Prints a folder's findings."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from shelfsight.data.annotation import Problem
from shelfsight.data.check.findings import FolderCheck
from shelfsight.data.problems import WHOLE_FOLDER, group_by_cause
from shelfsight.support.terminal import out, printable

_FILES_PER_WARNING = 5


def print_findings(findings: FolderCheck) -> None:
    if findings.images:
        out.print(_counts(findings), soft_wrap=False)
        decider = "each image's content hash" if findings.split_by_hash else "the folder's own"
        if findings.whole_photos:
            out.print("A folder for each class and no label file, so `run` makes a classifier.")
        out.print(f"Format: {findings.format}. Split: {decider}.\n")
    print_problems(findings.problems, out)
    if findings.report:
        out.print(f"Report: {printable(findings.report)}")
    if findings.has_errors:
        out.print("Fix the errors, or go on without those files with --skip-invalid.")
    elif findings.trainable:
        out.print("Ready for `shelfsight run`.")
    if not findings.trainable:
        out.print("`shelfsight run` refuses this folder as it is.")


def print_problems(problems: Iterable[Problem], console: Console) -> None:
    """Each cause once, with all files that have an error and the first few that have a warning."""
    for (severity, cause), entries in group_by_cause(problems).items():
        files = {file for file, _ in entries}
        subject = "this file" if len(files) == 1 else f"each of these {len(files)} files"
        if files == {WHOLE_FOLDER}:
            subject = "the folder"
        colour = "red" if severity == "error" else "yellow"
        console.print(f"{severity.capitalize()}: {subject} {printable(cause)}", style=colour)
        shown = entries if severity == "error" else entries[:_FILES_PER_WARNING]
        for file, particulars in shown:
            if line := ": ".join(part for part in (file, particulars) if part not in ("", ".")):
                console.print(f"  {printable(line)}")
        if len(shown) < len(entries):
            more = len(entries) - len(shown)
            console.print(f"  and {more} more, which `check --report` and `check --json` list")
        console.print()


def _counts(findings: FolderCheck) -> Table:
    train, scored = findings.splits["train"], findings.splits["eval"]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Class", overflow="fold")
    for title in ("Train", "Eval", "All"):
        table.add_column(title, justify="right", no_wrap=True)

    def add(label: str, in_train: int, in_eval: int) -> None:
        table.add_row(
            printable(label), *(f"{n:,}" for n in (in_train, in_eval, in_train + in_eval))
        )

    for name in findings.classes:
        add(name, train.classes[name], scored.classes[name])
    table.add_row()
    if not findings.whole_photos:
        add("Boxes", sum(train.classes.values()), sum(scored.classes.values()))
    add("Images", train.images, scored.images)
    if train.backgrounds or scored.backgrounds:
        add("  with no object", train.backgrounds, scored.backgrounds)
    return table
