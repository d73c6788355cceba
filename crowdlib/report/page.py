"""The report as one HTML page, with no script and nothing to fetch."""

import re
from collections.abc import Collection, Mapping, Sequence
from os.path import isfile, relpath
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from crowdlib.labels.export import Labels
from crowdlib.report.findings import UNLABELLED, Findings
from crowdlib.report.next_round import NextRound
from crowdlib.report.summary import Summary, counted, percent

# The most rows and characters of a table on the page. The files beside it have every row.
MAX_ROWS, MAX_TEXT = 1_000, 2_000_000
_ADDRESS = re.compile(r"""(https?://[^\s<>"]*[^\s<>"'.,;:!?)\]])""")
_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[\w+/=]+")
_MEDIA = re.compile(r"(?![/\\]{2}).{1,250}\.(png|jpe?g|gif|webp|mp[34]|wav|ogg|webm|pdf|txt)", re.I)


def render(
    parts: Mapping[str, Findings],
    plan: NextRound,
    summary: Summary,
    sources: Sequence[Path],
    names: Mapping[str, str],
    files: Collection[str],
    folder: Path | None,
) -> str:
    """Return the page. `names` has each table's file, and `files` what is written in `folder`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("crowdlib.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "counted": counted}
    environment.filters["number"] = lambda value: "" if pd.isna(value) else f"{value:,}"
    environment.filters["score"] = lambda value: "" if pd.isna(value) else f"{value:z.4g}"
    environment.tests["image"] = _INLINE_IMAGE.fullmatch
    homes = [*dict.fromkeys(source.parent for source in sources), Path()]
    environment.filters["pieces"] = lambda text: _pieces(text, homes, folder)
    return environment.get_template("page.html").render(
        parts=parts,
        plan=plan,
        summary=summary,
        sources=[source.name for source in sources],
        names=names,
        files=files,
        rows=_rows,
        bands=_bands,
        with_models=_with_models,
    )


def _rows(table: pd.DataFrame, export: Labels, answers: bool) -> list[dict[Any, Any]]:
    """Return a table's first rows, each with what its task showed and perhaps who said what."""
    table = table.head(MAX_ROWS)
    rows = table.to_dict("records")
    if "task" not in table:
        return rows
    inputs = export.inputs.reindex(table["task"], fill_value="").to_dict("split")
    said: dict[str, dict[str, list[str]]] = {}
    given = export.table[export.table["task"].isin(table["task"] if answers else [])]
    for task, worker, label in given[["task", "worker", "label"]].sort_values("worker").values:
        said.setdefault(task, {}).setdefault(label, []).append(worker)
    room = MAX_TEXT
    for place, (row, cells) in enumerate(zip(rows, inputs["data"], strict=True)):
        if room < 0:
            return rows[:place]
        own = ["", row["task"], *row["task"].split("|")]
        row["inputs"] = {
            n: c for n, c in zip(inputs["columns"], cells, strict=True) if c not in own
        }
        row["said"] = said.get(row["task"], {})
        room -= sum(map(len, cells))
    return rows


def _pieces(text: str, homes: Sequence[Path], folder: Path | None) -> list[tuple[str, str]]:
    """Return a cell in pieces, each with its link if it is a web address or a media file here."""
    if folder and _MEDIA.fullmatch(text):
        for path in filter(isfile, (home / text for home in homes)):
            return [(text, quote(Path(relpath(path.resolve(), folder.resolve())).as_posix()))]
    return [(piece, piece * (place % 2)) for place, piece in enumerate(_ADDRESS.split(text))]


def _with_models(found: Findings) -> pd.DataFrame:
    models = found.models.rename(columns={"model": "worker"}).assign(flag="model")
    return pd.concat([models, found.workers]) if len(models) else found.workers


def _bands(found: Findings) -> list[tuple[str, str, int]]:
    """Return the style, name and number of tasks of each level of confidence that has any."""
    target, labels = found.confidence, found.labels
    settled = labels["confidence"][labels["status"] == "settled"]
    top = max(target, 0.99)
    bands = [
        ("gold", "known", labels["status"].isin(["gold", "audit"])),
        ("sure", f"{100 * top:g}% sure or more", settled >= top),
        ("settled", f"{100 * target:g}% to 99% sure", settled < top),
        ("unsure", f"below {100 * target:g}%", labels["status"] == "review"),
        ("missing", UNLABELLED, found.review["reason"] == UNLABELLED),
    ]
    return [(style, name, int(np.sum(tasks))) for style, name, tasks in bands if tasks.any()]
