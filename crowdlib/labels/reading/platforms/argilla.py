"""Argilla's records, nested or flattened: each question has a list of responses."""

import re
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import Text, filled, from_json, pick
from crowdlib.labels.reading.description import PREDICTION, Answers, Export, Platform, Upload
from crowdlib.labels.reading.nested import EMPTY, choices, flat, unfold
from crowdlib.labels.reading.questions import choose_question
from crowdlib.tables.cells import TYPED, trimmed
from crowdlib.tables.ticks import NOTHING

_OWN = r"^(id|status|_server_id|inserted_at|updated_at|vectors)$|(^|\.)(responses|suggestions?)\b"


def _answers(export: Export) -> Answers:
    raw = export.prefixed("", raw=True)
    if "responses" in raw:
        for name in {"fields", "metadata"} & raw.keys():
            raw |= columns.spread(export.cells[name], _record)
            del raw[name]
        raw |= columns.spread(
            export.cells["responses"],
            lambda c: {f"{k}.responses": v for k, v in _record(c).items()},
        )
        raw |= columns.spread(
            export.column("suggestions"),
            lambda c: flat({f"{k}.suggestion": v for k, v in _record(c).items()}),
        )
    cells = columns.plain(raw)
    names = [name.removesuffix(".responses") for name in cells if name.endswith(".responses")]
    lists = {name: _responses(export, cells, name) for name in names}
    values = {name: trimmed(table)["value"] for name, (_, table) in lists.items()}
    name = choose_question(export, values).name
    row, responses = lists[name]
    given, size = trimmed(responses), len(row)

    # A suggestion is one more row of its task.
    blank = columns.constant("", len(export.cells))
    suggestion = cells.get(f"{name}.suggestion", cells.get(f"{name}.suggestion.value", blank))
    agent, suggested = (
        cells.get(f"{name}.suggestion.agent", blank),
        np.flatnonzero(filled(suggestion)),
    )
    label = pd.concat([given["value"], suggestion.iloc[suggested]], ignore_index=True)
    worker = pd.concat(
        [given["user_id"], agent.iloc[suggested].replace("", "model")], ignore_index=True
    )
    status = pd.concat(
        [given["status"], columns.constant(PREDICTION, len(suggested))], ignore_index=True
    )
    question, row = choose_question(export, {name: label}), np.append(row, suggested)
    if label.str.startswith("[").any() and responses["value"].str.startswith(TYPED + "[").any():
        question = question._replace(
            label=question.label.mask(choices(label) == EMPTY, NOTHING), kind="multiple"
        )
    else:
        question = question._replace(
            kind="rating" if responses["value"].str.match(r"\x00\d").any() else "class"
        )
    return Answers(
        question,
        pick(export.ids("task", "id"), row),
        worker,
        row=row,
        inputs={key: column for key, column in raw.items() if not re.search(_OWN, key)},
        left_out={each: np.asarray(status == each) for each in (PREDICTION, "discarded", "draft")},
        # Argilla fills a suggestion in for the annotator, and does not record when it was added.
        prompted=filled(suggestion)[row] & filled(label) & (np.arange(len(row)) < size),
    )


def _record(cell: str) -> dict[str, Any]:
    return found if isinstance(found := from_json(cell), dict) else {}


def _responses(export: Export, cells: dict[str, Text], name: str) -> tuple[Any, pd.DataFrame]:
    """Return the row behind each response to a question, and its raw value, user_id and status."""
    parts = {"value": "", "user_id": ".users", "status": ".status"}
    keys = {part: f"{name}.responses{suffix}" for part, suffix in parts.items()}
    row, table = unfold(export, {part: cells[key] for part, key in keys.items() if key in cells})
    if "value.user_id" in table:  # Nested, with a record per response.
        table = table.drop(columns="value", errors="ignore").rename(
            columns=lambda key: key.split(".")[1]
        )
    return row, table.loc[:, ~table.columns.duplicated()].reindex(
        columns=list(parts), fill_value=""
    )


_ADVICE = "Log it to a new dataset, in a workspace of people who have not answered these records."
PLATFORM = Platform(
    "Argilla",
    r"\.responses\.users$|\A(?=.*^fields$)(?=.*^suggestions$).*^responses$",
    (),
    _answers,
    Upload(_ADVICE, "jsonl", once=True, task="id"),
)
