"""Should this worker be taught, tested, given work or let go?"""

from crowdlib.teaching.example_log import simulate_log
from crowdlib.teaching.fit import TeachingFit, fit_teaching
from crowdlib.teaching.held_out import held_out_loss
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.tracing import WorkerBeliefs, worker_beliefs

__all__ = [
    "TeachingFit",
    "TeachingModel",
    "WorkerBeliefs",
    "WorkerClass",
    "fit_teaching",
    "held_out_loss",
    "simulate_log",
    "worker_beliefs",
]
