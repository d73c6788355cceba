"""Which task gets the next label?"""

from crowdlib.allocation.batch import expert_tasks, next_batch
from crowdlib.allocation.ceiling import accuracy_ceiling
from crowdlib.allocation.forecast_check import check_forecast
from crowdlib.allocation.forecasting import forecast, forecast_cost
from crowdlib.allocation.policies import AllocationPolicy, information_gain
from crowdlib.allocation.recorded import replay
from crowdlib.allocation.simulation import simulate_allocation, simulate_dataset

__all__ = [
    "AllocationPolicy",
    "accuracy_ceiling",
    "check_forecast",
    "expert_tasks",
    "forecast",
    "forecast_cost",
    "information_gain",
    "next_batch",
    "replay",
    "simulate_allocation",
    "simulate_dataset",
]
