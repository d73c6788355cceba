"""Maps of a value over a grid of two parameters, which stay readable in black and white."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from crowdlib._types import Floats
from crowdlib.plotting.style import COLOURS

_HATCHES = ("", "//", "..", "xx", "||", "--")


def regions(axes: Axes, x: ArrayLike, y: ArrayLike, kinds: ArrayLike, order: Iterable[str]) -> None:
    """Fill the cell around each (x, y) by its kind. `order` gives each kind its style."""
    grid, handles = _grid(x, y, kinds), []
    for kind, colour, hatch in zip(order, COLOURS, _HATCHES, strict=False):
        inside = np.kron(grid == kind, np.ones((2, 2)))
        if inside.any():
            tint, edges = to_rgba(colour, 0.35), (_edges(grid.columns), _edges(grid.index))
            axes.contourf(*edges, inside, [0.5, 1.5], colors=[tint], hatches=[hatch])
            handles.append(Patch(facecolor=tint, hatch=hatch, label=kind))
    axes.grid(False)
    tight = {"handlelength": 1.4, "columnspacing": 0.8, "handletextpad": 0.4, "ncols": len(handles)}
    axes.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), **tight)


def _edges(centres: ArrayLike) -> Floats:
    """Return both edges of each cell, a hair inside it."""
    points = np.asarray(centres, dtype=float)
    return np.asarray((points[:, None] + np.outer(np.gradient(points), [-0.4999, 0.4999])).ravel())


def shades(axes: Axes, x: ArrayLike, y: ArrayLike, values: ArrayLike, label: str) -> None:
    """Shade the cell around each (x, y) by its value, and mark the negative ones."""
    grid = _grid(x, y, values)
    mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="cividis")
    axes.figure.colorbar(mesh, label=label)
    below = np.asarray(values) < -0.005 * np.abs(values).max()
    axes.scatter(np.asarray(x)[below], np.asarray(y)[below], s=14, marker="_", color="white")
    axes.grid(False)


def _grid(x: ArrayLike, y: ArrayLike, values: ArrayLike) -> pd.DataFrame:
    table = pd.DataFrame({"x": x, "y": y, "value": values})
    return table.pivot(index="y", columns="x", values="value")
