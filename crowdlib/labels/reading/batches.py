"""Following a task from one batch to the next, when the platform gives it a new id."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crowdlib._types import Ints
from crowdlib.labels.reading.columns import Text, filled, first_rows, groups, pick

# Label Studio stores an uploaded file under the project's number and a random prefix.
_UPLOAD = r"^/data/upload/(\d+/)?[0-9a-f]{8}-"


def contents(inputs: Mapping[str, Text], rows: Ints) -> Ints:
    """Number what these rows showed to the worker; -1 where nothing is recorded."""
    columns = [
        pick(column, rows).str.replace(_UPLOAD, "", regex=True) for column in inputs.values()
    ]
    if not columns:
        return np.full(len(rows), -1)
    return np.where(np.logical_or.reduce([filled(each) for each in columns]), groups(*columns), -1)


def original_ids(task: Text, inputs: Mapping[str, Text], file: Ints) -> Text:
    """Give a task the id that the same inputs had in an earlier file.

    Inputs that several tasks shared when they first appeared identify nothing, and are left.
    """
    codes, ids = pd.factorize(task)
    rows = first_rows(codes)
    content, origin = contents(inputs, rows), pd.Series(file[rows])
    earliest = origin == origin.groupby(content).transform("min")
    alone = earliest.groupby(content).transform("sum") == 1
    places = pd.Series(np.arange(len(ids)))
    original = places.where(earliest, -1).groupby(content).transform("max")
    moved = alone & (content >= 0) & (ids != "") & (ids[original] != "")
    return pick(ids, original.where(moved, places).to_numpy()[codes])
