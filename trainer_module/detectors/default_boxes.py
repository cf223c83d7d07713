"""The default boxes of one feature map."""

import numpy as np


def grid(cells: int, step: float, shapes: list[tuple[float, float]]) -> np.ndarray:
    """Boxes of each height and width in `shapes` around each cell's centre, row by row."""
    line = (np.arange(cells) + 0.5) * step
    centres = np.stack(np.meshgrid(line, line, indexing="ij"), axis=-1).reshape(-1, 1, 2)
    halves = np.array(shapes) / 2
    corners = np.concatenate([centres - halves, centres + halves], axis=-1)
    return corners.reshape(-1, 4).astype(np.float32)
