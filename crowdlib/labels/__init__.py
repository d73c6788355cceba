"""What is the answer, and who is reliable?"""

from crowdlib.labels.aggregation import Aggregation, aggregate
from crowdlib.labels.datasets import Dataset, DownloadError, load_dataset
from crowdlib.labels.export import Labels
from crowdlib.labels.reading.read import read_labels

__all__ = [
    "Aggregation",
    "Dataset",
    "DownloadError",
    "Labels",
    "aggregate",
    "load_dataset",
    "read_labels",
]
