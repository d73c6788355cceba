"""Which task gets the next label?"""

from crowdlib.allocation.policies import AllocationPolicy, information_gain
from crowdlib.allocation.recorded import replay
from crowdlib.allocation.simulation import simulate_allocation, simulate_dataset

__all__ = [
    "AllocationPolicy",
    "information_gain",
    "replay",
    "simulate_allocation",
    "simulate_dataset",
]
