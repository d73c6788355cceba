"""Putting the platforms' times in order."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdlib._types import Ints
from crowdlib.labels.reading.columns import Text

# Appen's, as written and as spreadsheets save it again, and then Mechanical Turk's.
_FORMATS = [
    f"{date} {clock}"
    for date in ("%m/%d/%y", "%m/%d/%Y", "%d/%m/%y", "%d/%m/%Y", "%d.%m.%Y")
    for clock in ("%H:%M:%S", "%H:%M", "%I:%M:%S %p")
] + ["%a %b %d %H:%M:%S %z %Y"]


def moments(times: Text) -> Ints | None:
    """Return numbers that sort as the times do, with empty ones last; None if none can be read.

    >>> moments(pd.Series(["10/1/2024 9:00:00", "9/30/2024 23:00:00"])).argsort()
    array([1, 0])
    """
    codes, values = pd.factorize(times)
    given = np.asarray(values != "")
    if not given.any() or (found := _parse(values[given])) is None:
        return None
    keys = np.full(len(values), np.iinfo(np.int64).max)
    keys[given] = found
    return keys[codes]


def _parse(values: "pd.Index[str]") -> Ints | None:
    """Read all values in one format, so that day and month never swap from row to row."""
    if values[0][:1].isalpha():
        values = values.str.replace(" PDT ", " -0700 ").str.replace(" PST ", " -0800 ")
        values = values.str.replace(r" [A-Z]{3,4} (\d{4})$", r" +0000 \1", regex=True)
    text = pa.array(values, pa.large_string())
    for layout in _FORMATS:
        try:
            pc.strptime(text[:1], layout, "s")
            return np.asarray(pc.strptime(text, layout, "s").cast(pa.int64()))
        except pa.ArrowInvalid:
            continue
    numbers = pd.Series(values).str.fullmatch(r"\d+(\.\d+)?")
    if numbers.all():  # A spreadsheet's serial days, or seconds since 1970.
        return np.unique(values.astype(float), return_inverse=True)[1]
    parsed = pd.to_datetime(
        values.str.removesuffix(" UTC"), format="ISO8601", utc=True, errors="coerce"
    )
    return None if parsed.hasnans else np.asarray(parsed.as_unit("us").astype("int64"))
