"""The history as the web app's pages ask for it."""

import json
from dataclasses import dataclass

from shelfsight.evaluation.report import PICTURES
from shelfsight.pipeline.history.comparing import Differences, compare_runs
from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.pipeline.history.records import Lineage, RunRecord
from shelfsight.pipeline.history.runs import list_runs, read_run
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import Workdir


@dataclass(frozen=True)
class Browser:
    workdir: Workdir

    def runs(self) -> list[RunRecord]:
        return list_runs(self.workdir, None)

    def run(self, run_id: str) -> RunRecord:
        return read_run(self.workdir, run_id)

    def lineage(self, name: str, version: int) -> Lineage:
        return read_lineage(self.workdir, name, version)

    def compare(self, first: str, second: str) -> Differences:
        return compare_runs(self.workdir, None, first, second)

    def class_pictures(self, name: str, version: int) -> dict[str, str]:
        """As data URIs. A run of 0.2.0 made none."""
        file = place(self.lineage(name, version).artifacts["Report.report"].path) / PICTURES
        return json.loads(file.read_bytes()) if file.exists() else {}
