"""Spend a crowd-labelling budget well: teach workers, allocate tasks, forecast accuracy."""

from crowdlib.allocation.batch import expert_tasks, next_batch
from crowdlib.allocation.ceiling import accuracy_ceiling
from crowdlib.allocation.forecast.curves import forecast, forecast_cost
from crowdlib.allocation.policies import AllocationPolicy, information_gain
from crowdlib.campaign.assignments import Step
from crowdlib.campaign.campaign import Campaign
from crowdlib.campaign.store import CampaignError
from crowdlib.experiments.datasets import Dataset, DownloadError, load_dataset
from crowdlib.experiments.forecast_check import check_forecast
from crowdlib.experiments.grading import grade_methods, reliability, score_grades
from crowdlib.experiments.replay import replay
from crowdlib.experiments.simulated_allocation import simulate_allocation
from crowdlib.experiments.simulated_labels import simulate_labels
from crowdlib.experiments.teaching_trials import simulate_fits, simulate_log
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.audit import audit_sample
from crowdlib.labels.export import Labels
from crowdlib.labels.intervals import Accuracy
from crowdlib.labels.reading.read import read_labels, read_questions
from crowdlib.labels.result import Aggregation
from crowdlib.replication import replicate, sweep
from crowdlib.report.label_studio.rounds import label_studio_round
from crowdlib.report.teaching_advice import TeachingAdvice, advise_teaching
from crowdlib.report.writing import Report, write_report
from crowdlib.teaching.actions import Action
from crowdlib.teaching.fitting.fit import TeachingFit, fit_teaching
from crowdlib.teaching.fitting.held_out import held_out_loss
from crowdlib.teaching.fitting.tracing import WorkerBeliefs, worker_beliefs
from crowdlib.teaching.learning.learner import Learner
from crowdlib.teaching.model import TeachingModel, WorkerClass
from crowdlib.teaching.planning.planner import Plan, plan
from crowdlib.teaching.planning.tutorial import Tutorial
from crowdlib.teaching.simulation import simulate_teaching, simulate_trace
from crowdlib.teaching.tutor import Tutor
from crowdlib.theory.adaptive import Walk, adaptive_accuracy, adaptive_threshold, adaptive_walk
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.uniform import uniform_accuracy

__all__ = [
    "Accuracy",
    "Action",
    "Aggregation",
    "AllocationPolicy",
    "Campaign",
    "CampaignError",
    "Crowd",
    "Dataset",
    "DownloadError",
    "Labels",
    "Learner",
    "Plan",
    "Report",
    "Step",
    "TeachingAdvice",
    "TeachingFit",
    "TeachingModel",
    "Tutor",
    "Tutorial",
    "Walk",
    "WorkerBeliefs",
    "WorkerClass",
    "accuracy_ceiling",
    "adaptive_accuracy",
    "adaptive_threshold",
    "adaptive_walk",
    "advise_teaching",
    "aggregate",
    "audit_sample",
    "check_forecast",
    "expert_tasks",
    "fit_teaching",
    "forecast",
    "forecast_cost",
    "grade_methods",
    "held_out_loss",
    "information_gain",
    "label_studio_round",
    "load_dataset",
    "next_batch",
    "plan",
    "read_labels",
    "read_questions",
    "reliability",
    "replay",
    "replicate",
    "score_grades",
    "simulate_allocation",
    "simulate_fits",
    "simulate_labels",
    "simulate_log",
    "simulate_teaching",
    "simulate_trace",
    "sweep",
    "uniform_accuracy",
    "worker_beliefs",
    "write_report",
]
