"""What is the answer, and who is reliable?"""

from crowdlib.labels.datasets import Dataset, DownloadError, load_dataset

__all__ = ["Dataset", "DownloadError", "load_dataset"]
