"""Figures and notebook helpers. No mathematics lives here, and `import crowdlib` leaves it out."""

from crowdlib.plotting.maps import regions, shades
from crowdlib.plotting.notebook import (
    embed,
    explore,
    full_size,
    print_table,
    save_table,
    say,
    show,
    show_full_size,
    start,
)
from crowdlib.plotting.style import panels, series

__all__ = [
    "embed",
    "explore",
    "full_size",
    "panels",
    "print_table",
    "regions",
    "save_table",
    "say",
    "series",
    "shades",
    "show",
    "show_full_size",
    "start",
]
