"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdlib.report.findings import UNLABELLED, Findings
from crowdlib.report.summary import Summary, counted, percent
from crowdlib.report.upload import UploadFile

MAX_ROWS, MAX_WORKERS = 200, 2_000  # The page stays light. The tables beside it have every row.
_CELL = 160


def render(
    found: Findings,
    summary: Summary,
    upload: UploadFile | None,
    sources: Sequence[str],
    files: Collection[str],
) -> str:
    """Return the page. `sources` name what was read, and `files` what lies beside the page."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("crowdlib", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "counted": counted, "clip": _clip}
    environment.filters["number"] = lambda value: "" if pd.isna(value) else f"{value:,}"
    limits = {"workers": MAX_WORKERS}

    def rows(name: str) -> list[dict[Any, Any]]:
        table = getattr(found, name).head(limits.get(name, MAX_ROWS))
        if "task" in table:
            table = table.assign(shown=_shown(found.export.inputs, table["task"]))
        return list(table.to_dict("records"))

    return environment.get_template("page.html").render(
        found=found,
        rows=rows,
        summary=summary,
        upload=upload,
        sources=sources,
        files=files,
        bands=_bands(found),
        reasons=found.dropped["reason"].value_counts(),
    )


def _clip(text: object) -> str:
    """Shorten a long cell in the middle, since addresses and file names differ at the end."""
    text = str(text)
    return text if len(text) <= _CELL else f"{text[: _CELL - 41]}…{text[-40:]}"


def _shown(inputs: pd.DataFrame, tasks: "pd.Series[str]") -> list[str]:
    """Return what each task showed to the workers, beyond its id."""
    cells = inputs.reindex(tasks, fill_value="").to_numpy()
    return [
        " · ".join(cell for cell in row if cell and cell != task and cell not in task.split("|"))
        for task, row in zip(tasks, cells, strict=True)
    ]


def _bands(found: Findings) -> list[tuple[str, str, int]]:
    """Return the style, name and number of tasks of each level of confidence that has any."""
    target, labels = found.confidence, found.labels
    settled = labels["confidence"][labels["status"] == "settled"]
    top = max(target, 0.99)
    bands = [
        ("gold", "gold", labels["status"] == "gold"),
        ("sure", f"{100 * top:g}% or more", settled >= top),
        ("settled", f"{100 * target:g}% to 99%", settled < top),
        ("unsure", f"below {100 * target:g}%", labels["status"] == "review"),
        ("missing", UNLABELLED, found.review["reason"] == UNLABELLED),
    ]
    return [(style, name, int(np.sum(tasks))) for style, name, tasks in bands if tasks.any()]
