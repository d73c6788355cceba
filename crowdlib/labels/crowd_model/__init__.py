"""The one model of a crowd. docs/model.md states it in full.

1. A task has a class, drawn by the prevalence.
2. Each worker answers through a confusion matrix of their own, which is drawn around the crowd's
   (`confusions`, `shrinkage`), unless they copy another worker (`copies`).
3. How the task looks departs from its class, in a way that all its workers share
   (`shared_errors`). That makes some tasks hard, and some misleading.

So each label is a step of a walk in log-odds, and later steps are shorter (`walk`). An audit
corrects the weights of the steps (`calibration`).
"""

from crowdlib.labels.crowd_model.fitted import CrowdFit
from crowdlib.labels.crowd_model.fitting import fit_crowd
from crowdlib.labels.votes import Votes

__all__ = ["CrowdFit", "Votes", "fit_crowd"]
