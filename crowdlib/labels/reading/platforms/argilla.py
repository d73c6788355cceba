"""Argilla's records, nested or flattened. They are unfolded into Label Studio's form."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from crowdlib.labels.reading.columns import from_json
from crowdlib.labels.reading.description import PREDICTION, Answers, Export, Platform, Upload
from crowdlib.labels.reading.nested import flat
from crowdlib.labels.reading.platforms.label_studio import STATUS, flattened_answers
from crowdlib.tables.cells import TYPED, from_records, raw_value

_OWN = r"^(id|status|_server_id|inserted_at|updated_at|vectors)$|(^|\.)(responses|suggestions?)\b"
_KINDS = {list: "multiple", int: "rating", str: "class"}


def _answers(export: Export) -> Answers:
    found = []
    for row, cells in enumerate(export.raw.to_dict("records")):
        record = {str(name): raw_value(cell) for name, cell in cells.items() if cell != TYPED}
        try:
            found += [(row, each) for each in _responses(record)]
        except (AttributeError, TypeError) as error:
            raise export.error(f"record {row + 1} is not as Argilla writes one.") from error
    rows, records = zip(*found, strict=True)
    behind = np.array(rows)
    unfolded = export.with_rows(from_records(records, range(len(rows))), behind)
    return replace(flattened_answers(unfolded), row=behind)


def _responses(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a record for each user and each suggestion, with a field for each question."""
    record = {
        n: from_json(v) if isinstance(v, str) and ".responses" in n else v
        for n, v in record.items()
    }
    inputs = {name: value for name, value in record.items() if not re.search(_OWN, name)}
    if "responses" in record:
        inputs = (inputs.get("fields") or {}) | (inputs.get("metadata") or {})
        for name, given in (record["responses"] or {}).items():
            for field, suffix in ("value", ""), ("user_id", ".users"), ("status", ".status"):
                record[f"{name}.responses{suffix}"] = [each.get(field) for each in given]
        record |= flat({f"{n}.suggestion": s for n, s in (record["suggestions"] or {}).items()})
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for key, given in record.items():
        name = key.rpartition(".suggestion" if ".suggestion" in key else ".responses")[0]
        if key.endswith(".responses"):
            lists = given or [], record.get(f"{key}.users") or [], record.get(f"{key}.status") or []
            for value, user, status in zip_longest(*lists):
                status = status if status in ("discarded", "draft") else ""
                row = rows.setdefault((str(user or ""), status), {})
                row |= {f"answer:{name}": value, f"kind:{name}": _KINDS.get(type(value), "")}
                # Argilla fills a suggestion in, and does not record when it was added.
                row["prompted"] = "yes" if any(_suggests(*item) for item in record.items()) else ""
        elif _suggests(key, given):
            agent = str(record.get(f"{name}.suggestion.agent") or "model")
            rows.setdefault((agent, PREDICTION), {})[f"answer:{name}"] = given
    task = {f"data:{name}": value for name, value in inputs.items()} | {"id": record.get("id")}
    for (user, status), row in (rows or {("", ""): {}}).items():
        yield task | row | {"annotator": user, STATUS: status}


def _suggests(key: str, value: object) -> bool:
    return key.endswith((".suggestion", ".suggestion.value")) and value not in (None, "")


_ADVICE = "Log it to a new dataset, in a workspace of people who have not answered these records."
PLATFORM = Platform(
    "Argilla",
    r"\.responses\.users$|\A(?=.*^fields$)(?=.*^suggestions$).*^responses$",
    (),
    _answers,
    Upload(_ADVICE, "jsonl", once=True, task="id"),
)
