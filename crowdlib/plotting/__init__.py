"""Figures and notebook helpers. No mathematics lives here, and `import crowdlib` leaves it out."""

from crowdlib.plotting.maps import regions, shades
from crowdlib.plotting.notebook import embed, explore, print_table, save_table, show, start
from crowdlib.plotting.style import panels, series

__all__ = [
    "embed",
    "explore",
    "panels",
    "print_table",
    "regions",
    "save_table",
    "series",
    "shades",
    "show",
    "start",
]
