"""How long to train, and the learning rate at each step. Imports no TensorFlow."""

import math

from shelfsight.trainer_module.options import TrainingOptions

_IMAGES_SEEN_PER_ROOT = 500
_IMAGES_FOR_FULL_ADAPTATION = 250
_WARMUP_SHARE = 0.05
_END_RATE_SHARE = 0.02


def total_steps(options: TrainingOptions, train_images: int) -> int:
    """Four times the photos train twice as long."""
    images_seen = _IMAGES_SEEN_PER_ROOT * math.sqrt(train_images)
    return options.steps or math.ceil(images_seen / options.batch_size / 10) * 10


def adaptation(train_images: int) -> float:
    """How freely the backbone learns, up to 1. On few photos it would forget ImageNet."""
    return min(train_images / _IMAGES_FOR_FULL_ADAPTATION, 1.0)


def learning_rate(options: TrainingOptions, step: int, steps: int) -> float:
    """For steps from 0 to `steps - 1`. The last has the end rate."""
    peak, warmup, end = options.learning_rate, options.warmup_steps, options.end_learning_rate
    warmup = int(_WARMUP_SHARE * steps) if warmup is None else warmup
    end = _END_RATE_SHARE * peak if end is None else end
    if step < warmup:
        return peak * (step + 1) / warmup
    done = (step - warmup) / max(steps - 1 - warmup, 1)
    match options.schedule:
        case "fixed":
            return peak
        case "cosine":
            return end + (peak - end) * (1 + math.cos(math.pi * done)) / 2
        case "exponential":
            return peak * (end / peak) ** done
        case "polynomial":
            return end + (peak - end) * (1 - done) ** options.polynomial_power
        case "steps":
            return peak * 0.1 ** sum(step >= drop for drop in options.drop_steps)
