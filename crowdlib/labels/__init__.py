"""What is the answer, and who is reliable?"""

from crowdlib.labels.aggregation import Aggregation, aggregate
from crowdlib.labels.datasets import Dataset, DownloadError, load_dataset
from crowdlib.labels.export import Labels

__all__ = ["Aggregation", "Dataset", "DownloadError", "Labels", "aggregate", "load_dataset"]
