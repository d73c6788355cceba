"""What is the answer, and who is reliable?"""

from crowdlib.labels.aggregation import Aggregation, aggregate
from crowdlib.labels.comparison import grade_methods, reliability, score_grades
from crowdlib.labels.datasets import Dataset, DownloadError, load_dataset
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.read import read_labels
from crowdlib.labels.simulated import simulate_labels

__all__ = [
    "Aggregation",
    "Dataset",
    "DownloadError",
    "Labels",
    "aggregate",
    "grade_methods",
    "load_dataset",
    "read_labels",
    "reliability",
    "score_grades",
    "simulate_labels",
]
