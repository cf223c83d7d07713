"""The report is made before the push, and runs may share it. A copy says what followed."""

import re
from datetime import datetime, timezone

from markupsafe import escape

from shelfsight.storage.push import Verdict

_PLACE = re.compile('(?<=<p id="outcome">).*?(?=</p>)')
OUTCOMES = {
    Verdict.PUSHED: "Pushed as version {}",
    Verdict.ALREADY_SERVED: "Nothing pushed: this model is already served, as version {}",
    Verdict.WITHDRAWN: "Nothing pushed: this model was withdrawn, as version {}",
    Verdict.HELD: "Nothing pushed: the model waits for promotion",
    Verdict.REFUSED: "Refused: nothing was pushed",
}


def with_outcome(page: str, run_id: str, verdict: Verdict, version: int | None) -> str:
    today = datetime.now(timezone.utc).date()
    line = f"{OUTCOMES[verdict].format(version)}. Run {run_id}, on {today}."
    return _PLACE.sub(lambda _: str(escape(line)), page, count=1)
