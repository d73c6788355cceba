"""Models and content in a result: what goes to the fit, and what is said of them."""

from typing import Any

import numpy as np
import pandas as pd

from crowdlib.labels.coding import Coded
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.labels.predictions import as_array


def sources(coded: Coded) -> dict[str, Any]:
    """Return the arguments of `fit_crowd` that give tasks a head start."""
    arrays = [as_array(each, coded.tasks, coded.classes) for each in coded.models.values()]
    return {"predictions": np.array(arrays)} if arrays else {}


def describe_models(coded: Coded, fit: CrowdFit | None) -> pd.DataFrame:
    """Return a row per model: labels, accuracy, low and high."""
    return pd.DataFrame(columns=["labels", "accuracy", "low", "high"])


def model_notes(coded: Coded, fit: CrowdFit | None) -> tuple[str, ...]:
    """Say what was left out of the models' predictions, and whether anything has checked them."""
    return ()
