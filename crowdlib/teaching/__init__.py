"""Should this worker be taught, tested, given work or let go?"""

from crowdlib.teaching.actions import Action
from crowdlib.teaching.advice import TeachingAdvice, advise_teaching
from crowdlib.teaching.fit import TeachingFit, fit_teaching
from crowdlib.teaching.held_out import held_out_loss
from crowdlib.teaching.learner import Learner
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.planner import Plan, plan
from crowdlib.teaching.recovery import simulate_fits, simulate_log
from crowdlib.teaching.simulation import simulate_teaching, simulate_trace
from crowdlib.teaching.tracing import WorkerBeliefs, worker_beliefs
from crowdlib.teaching.tutor import Tutor
from crowdlib.teaching.tutorial import Tutorial

__all__ = [
    "Action",
    "Learner",
    "Plan",
    "TeachingAdvice",
    "TeachingFit",
    "TeachingModel",
    "Tutor",
    "Tutorial",
    "WorkerBeliefs",
    "WorkerClass",
    "advise_teaching",
    "fit_teaching",
    "held_out_loss",
    "plan",
    "simulate_fits",
    "simulate_log",
    "simulate_teaching",
    "simulate_trace",
    "worker_beliefs",
]
