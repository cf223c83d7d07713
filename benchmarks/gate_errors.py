"""How often the gate passes a simulated model, by how much better or worse it really is."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from simulated_models import pass_rate

SHAPES = [(10, 2, 3), (40, 1, 1), (60, 8, 4), (200, 25, 2)]  # Photos, classes, objects in a photo.
SKILLS = (1.5, 1.2, 1.0, 0.8, 0.5)  # The served model's is 1.
TRIALS = int(sys.argv[1]) if sys.argv[1:] else 100

if __name__ == "__main__":
    for shape in SHAPES:
        results = (pass_rate(shape, skill, TRIALS) for skill in SKILLS)
        cells = " | ".join(f"{rate:.0%} at {change:+.3f}" for rate, change in results)
        print(f"| {' | '.join(map(str, shape))} | {cells} |", flush=True)
