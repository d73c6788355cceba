"""What accuracy does a budget buy?

The paper's own formulas, and the bounds, are in `steps`, `homogeneous` and `bounds`.
`evolution` follows inference sweep by sweep when skills are unknown.
"""

from crowdlib.theory.adaptive import Walk, adaptive_accuracy, adaptive_threshold, adaptive_walk
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.uniform import uniform_accuracy

__all__ = [
    "Crowd",
    "Walk",
    "adaptive_accuracy",
    "adaptive_threshold",
    "adaptive_walk",
    "uniform_accuracy",
]
