"""One look for every figure: series differ by line and marker as well as by colour."""

from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy import asarray
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
LINES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (2, 1)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
SCREEN_DPI, PRINT_DPI = 90, 200

_SETTINGS: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS, linestyle=LINES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.dpi": SCREEN_DPI,
    "font.size": 10,
    "grid.color": "0.92",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}


def use_style() -> None:
    """Make the compendium's style matplotlib's default."""
    mpl.rcParams.update(_SETTINGS)


def panels(columns: int = 1, rows: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Return a figure of printable size and its axes; `options` go to `Figure.subplots`."""
    width, height = (6.0, 3.9) if columns == 1 else (min(4.2 * columns, 10.5), 3.4)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def series(
    axes: Axes,
    x: ArrayLike,
    y: ArrayLike,
    label: str,
    *,
    error: ArrayLike | None = None,
    style: int | None = None,
) -> None:
    """Draw a line in the next style, or in style number `style`, with `y` +/- `error`.

    A short series has markers and error bars. A long one has a band.
    """
    x, y = asarray(x), asarray(y)
    index = (len(axes.get_legend_handles_labels()[0]) if style is None else style) % len(COLOURS)
    colour, short = COLOURS[index], len(x) <= 25
    marker = MARKERS[index] if short else None
    axes.plot(x, y, label=label, color=colour, linestyle=LINES[index], marker=marker)
    if error is None:
        return
    if short:
        axes.errorbar(x, y, yerr=error, fmt="none", ecolor=colour, elinewidth=1, capsize=2)
    else:
        axes.fill_between(x, y - asarray(error), y + asarray(error), color=colour, alpha=0.2, lw=0)
