"""Should this worker be taught, tested, given work or let go?"""

from crowdlib.teaching.model import TeachingModel, WorkerClass

__all__ = ["TeachingModel", "WorkerClass"]
