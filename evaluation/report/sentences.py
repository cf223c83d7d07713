"""Puts the gate's verdict into sentences. It decides nothing itself."""

import shlex
from collections.abc import Collection, Iterable, Iterator

from shelfsight.data.annotation import TRUSTED_EVAL_IMAGES
from shelfsight.evaluation.findings import Findings
from shelfsight.evaluation.gate import rules
from shelfsight.evaluation.gate.bootstrap import CONFIDENCE, MEAN
from shelfsight.evaluation.gate.comparison import Comparison
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.rules import Rule
from shelfsight.evaluation.scoring.naming import main_metric
from shelfsight.support.phrases import MOST_LISTED, counted, listed

LARGE_FALL = 0.1
HARDLY_FOUND = 0.1
ENOUGH_STEPS = 1000  # The least that is worth suggesting.


def reasons(findings: Findings, options: GateOptions) -> list[str]:
    """A rule that is broken comes first."""
    broken, metric = findings.broken_rules, main_metric(findings.metrics)
    score = _against(findings.metrics[metric], options.min_map)
    verb = "is below" if Rule.FLOOR in broken else "reaches"
    said = {
        Rule.FLOOR: [f"Its score ({metric}) of {score} {verb} the minimum of {options.min_map:g}."]
    }
    if baseline := findings.baseline:
        said[Rule.NO_WORSE] = list(_comparison(baseline, options.tolerance))
        if Rule.KEEPS_CLASSES in broken:
            missing = options.still_needed(baseline.removed)
            said[Rule.KEEPS_CLASSES] = [f"It {lacks_classes(missing, baseline.version)}"]
        if Rule.ENOUGH_EVIDENCE in broken:
            said[Rule.ENOUGH_EVIDENCE] = [_lack_of_evidence(baseline)]
        if Rule.NO_CLASS_FALLS in broken:
            fallen = _falls(baseline, rules.fallen_classes(baseline, options.tolerance))
            said[Rule.NO_CLASS_FALLS] = [f"It is much worse than before on: {fallen}."]
    in_order = [*broken, *(rule for rule in said if rule not in broken)]
    return [line for rule in in_order for line in said[rule]]


def lacks_classes(missing: list[str], version: int) -> str:
    names = listed(missing, most=30)  # The user needs them for --drop-class.
    return f"lacks {counted(len(missing), 'class')} that version {version} serves: {names}."


def how_to_drop(missing: list[str]) -> str:
    flags = " ".join(f"--drop-class {shlex.quote(name)}" for name in missing)
    either = f"{flags}, or " if len(missing) <= MOST_LISTED else "--drop-class for each, or "
    return (
        f"To serve a model without them, add {either}--replace. "
        "To keep them, add their photos, or give this model a --name of its own."
    )


def _lack_of_evidence(baseline: Comparison) -> str:
    if rules.too_few_classes(baseline):
        return (
            f"The eval photos hold no box of most classes that version {baseline.version} serves:"
            f" {listed(baseline.unjudged)}."
        )
    return (
        f"It takes {rules.MIN_PHOTOS} eval photos to compare it with version {baseline.version},"
        f" and there {'is' if baseline.photos == 1 else 'are'} {baseline.photos}."
    )


def _comparison(baseline: Comparison, tolerance: float) -> Iterator[str]:
    if not baseline.changes:
        yield f"There is no class on which to compare it with version {baseline.version}."
        return
    scope = f"On the same {counted(baseline.photos, 'photo')}"
    if baseline.added or baseline.removed:
        scope += f" and the {counted(len(baseline.ap50), 'class')} that both models know"
    metrics = [metric for metric in baseline.changes if metric != MEAN]
    for metric in metrics:
        change = baseline.changes[metric]
        scores = f"{metric} is {change.new:.3f} against {change.served:.3f}"
        ends = " to ".join(f"{round(end, 3) + 0:+.3f}" for end in (change.low, change.high))
        if metric == metrics[0]:
            scores = f"{scope}, its {scores} for version {baseline.version}, the one being served"
        else:
            scores = f"Its {scores}"
        yield f"{scores} ({CONFIDENCE:.0%} interval of the change: {ends})."

    fallen = rules.fallen_metrics(baseline, tolerance)
    dropped = [metric for metric, change in baseline.changes.items() if change.drop > 0]
    if fallen or dropped:
        metric = fallen[0] if fallen else max(dropped, key=lambda m: baseline.changes[m].drop)
        yield _drop(baseline, metric, tolerance, bool(fallen))


def _drop(baseline: Comparison, metric: str, tolerance: float, refused: bool) -> str:
    change, allowed = baseline.changes[metric], rules.allowance(baseline, metric, tolerance)
    what = "the mean of the two" if metric == MEAN else metric
    start = f"The drop of {_against(change.drop, allowed)} in {what}"
    limit = f"the tolerance of {tolerance:g}"
    if allowed < tolerance:
        limit = f"the {allowed:.3f} that earlier drops have left of {limit}"
    if refused:
        return f"{start} is more than {limit}."
    return f"{start} is within {limit}." if change.drop <= allowed else f"{start} may be chance."


def advice(findings: Findings, options: GateOptions, steps: int | None) -> Iterator[str]:
    broken, baseline = set(findings.broken_rules), findings.baseline
    worse = broken & {Rule.NO_WORSE, Rule.NO_CLASS_FALLS}
    if baseline and Rule.KEEPS_CLASSES in broken:
        yield how_to_drop(options.still_needed(baseline.removed))
    if Rule.ENOUGH_EVIDENCE in broken or not findings.images:
        yield "Add eval photos of every class, which no version has trained on."
    if worse and findings.recognizer and findings.recognizer.catalog_only:
        yield "If a catalogue product now takes another's place, give both more pictures."
    if steps and findings.images and (worse or Rule.FLOOR in broken):
        more = max(2 * steps, ENOUGH_STEPS)
        yield f"Train for longer: this run had {counted(steps, 'step')}; try --steps {more}."
    if baseline and worse:
        if falls := _falls(baseline, baseline.class_changes):
            yield f"Check the photos and labels of what fell most: {falls}."
        if steps:
            yield f"Start from the served model, with --fine-tune-from {baseline.version}."
    if baseline and (worse or Rule.ENOUGH_EVIDENCE in broken):
        enough = _passing_tolerance(baseline)
        yield f"To serve it all the same, run or promote it with --tolerance {enough:g}."
    if Rule.FLOOR in broken and findings.images:
        by_score = sorted(findings.classes.items(), key=lambda pair: pair[1].ap50)
        weak = [name for name, scores in by_score if scores.ap50 < options.min_map]
        yield f"Add photos of the weakest classes, and check their labels: {listed(weak)}."
        yield "To accept this score, lower --min-map."


def _passing_tolerance(baseline: Comparison) -> float:
    tried = (GateOptions(tolerance=step / 100, replace=True) for step in range(101))
    return next(each.tolerance for each in tried if not rules.broken_rules(1, baseline, each))


def notes(findings: Findings, classes: Collection[str]) -> Iterator[str]:
    baseline, blessed = findings.baseline, not findings.broken_rules
    if twins := sorted({" and ".join(sorted(pair)) for pair in findings.new_twins.items()}):
        yield f"These look nearly identical, so expect mix-ups: {listed(twins)}."
    if (left_out := findings.left_out).images:
        served = f"version {baseline.version}" if baseline else ""
        models = [served] * bool(left_out.by_served)
        source = "the model that this one was fine-tuned from"
        if findings.recognizer:
            source = f"this model's catalogue, or {source},"
        models += [source] * bool(left_out.by_new)
        yield (
            f"{left_out.images} of the {counted(left_out.images + findings.images, 'eval photo')}"
            f" are left out of all scores, because {' or '.join(models)} was trained on them."
        )
    if baseline:
        yield from _class_notes(baseline, blessed)
    if unscored := [name for name in classes if name not in findings.classes]:
        yield f"Not scored, for lack of a box in the eval split: {listed(unscored)}."
    weak = [name for name, scores in findings.classes.items() if scores.ap50 < HARDLY_FOUND]
    if blessed and weak:
        yield f"The model hardly ever finds: {listed(weak)}."
    if 0 < findings.images < TRUSTED_EVAL_IMAGES:
        yield f"With only {counted(findings.images, 'photo')} to score on, the scores are rough."


def _class_notes(baseline: Comparison, blessed: bool) -> Iterator[str]:
    version = baseline.version
    if baseline.added:
        yield f"New since version {version}, and not compared: {listed(baseline.added)}."
    if renamed := [f"{old} → {new}" for old, new in baseline.renamed.items()]:
        yield f"Renamed since version {version}, and compared as such: {listed(renamed)}."
    if blessed and baseline.removed:
        yield f"Known to version {version} but not to this model: {listed(baseline.removed)}."
    large = [name for name, change in baseline.class_changes.items() if change.drop > LARGE_FALL]
    if blessed and large:
        yield f"Lower than version {version} on: {_falls(baseline, large)}."


def _falls(baseline: Comparison, names: Iterable[str]) -> str:
    changes = sorted(((n, baseline.class_changes[n]) for n in names), key=lambda p: -p[1].drop)
    return listed([f"{n} ({c.served:.2f} to {c.new:.2f})" for n, c in changes if c.drop > 0])


def _against(value: float, limit: float) -> str:
    """Three decimals, or more where rounding would put the value on the limit's other side."""
    for decimals in range(3, 9):
        shown = round(value, decimals)
        if (shown < limit, shown > limit) == (value < limit, value > limit):
            return f"{value:.{decimals}f}"
    return f"{value:.3f}"
