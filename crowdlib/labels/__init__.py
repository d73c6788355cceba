"""What is the answer, and who is reliable?"""

from crowdlib.labels.datasets import Dataset, DownloadError, load_dataset
from crowdlib.labels.export import Labels

__all__ = ["Dataset", "DownloadError", "Labels", "load_dataset"]
