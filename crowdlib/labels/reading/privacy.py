"""Keeping workers' IP addresses and cities out of everything that is read."""

import numpy as np
import pandas as pd

from crowdlib.labels.reading.columns import Text, pick, words
from crowdlib.labels.reading.names import PEOPLE

ADDRESS = (
    r"(?:^|[^\d.])\d{1,3}(?:\.\d{1,3}){3}(?:$|[^\d.])"
    r"|^[0-9a-fA-F]{4}:(?:[0-9a-fA-F]{0,4}:){2,6}[0-9a-fA-F]{1,4}$"
    r"|^[0-9a-fA-F]{4}::[0-9a-fA-F]{1,4}$"
)
_PERSONAL = {"ip", "ipaddress", "ipaddr", "ipv", "userip", "workerip", "city", "town"}
_PLACES = {"location", "address", "geo"}  # Personal when they are a worker's.


def is_personal(name: str) -> bool:
    """Return whether a column's name says that it holds IP addresses or cities.

    >>> is_personal("_ip"), is_personal("Worker City"), is_personal("toxicity")
    (True, True, False)
    """
    parts = words(name)
    return bool(parts & _PERSONAL or (parts & _PLACES and parts & {*PEOPLE}))


def holds_addresses(column: Text) -> bool:
    """Return whether a column, whatever its name, starts with bare IP addresses."""
    start = column[:1000]
    return bool((start.str.contains(ADDRESS) & start.str.fullmatch(r"[0-9a-fA-F.:]+")).any())


def numbered(column: Text, prefix: str, pattern: str = ".") -> Text:
    """Replace each value that matches `pattern` by a number: a hash of it could be reversed."""
    codes, values = pd.factorize(column)
    hidden = np.flatnonzero(values.str.contains(pattern))
    if not len(hidden):
        return column
    names = values.to_numpy(object, copy=True)
    names[hidden] = [f"{prefix} {number + 1}" for number in range(len(hidden))]
    return pick(names, codes)
