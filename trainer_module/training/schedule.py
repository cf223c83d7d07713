"""The learning rate at each step."""

from collections.abc import Callable

from keras.optimizers import schedules

from shelfsight.trainer_module.options import TrainingOptions

_WARMUP_SHARE = 0.05
_END_RATE_SHARE = 0.02


def learning_rates(options: TrainingOptions, steps: int) -> Callable[[int], float]:
    """For steps from 0 to `steps - 1`. The last has the end rate."""
    peak, warmup = options.learning_rate, options.warmup_steps
    warmup = int(_WARMUP_SHARE * steps) if warmup is None else warmup
    decay = _decay(options, warmup, max(steps - 1 - warmup, 1))
    # Of Keras' schedules, only the cosine has a warm-up.
    return lambda step: peak * (step + 1) / warmup if step < warmup else float(decay(step - warmup))


def _decay(options: TrainingOptions, warmup: int, length: int) -> Callable[[int], float]:
    """The rate by the steps since the warm-up."""
    peak, end = options.learning_rate, options.end_learning_rate
    end = _END_RATE_SHARE * peak if end is None else end
    match options.schedule:
        case "fixed":
            return lambda _: peak
        case "cosine":
            return schedules.CosineDecay(peak, length, alpha=end / peak)
        case "exponential":
            return schedules.ExponentialDecay(peak, length, end / peak)
        case "polynomial":
            return schedules.PolynomialDecay(peak, length, end, options.polynomial_power)
        case "steps":
            last_steps = [drop - warmup - 1 for drop in sorted(options.drop_steps)]
            rates = [peak * 0.1**drops for drops in range(len(last_steps) + 1)]
            return schedules.PiecewiseConstantDecay(last_steps, rates)
