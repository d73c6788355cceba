"""Plain tables: which layout one has, or else which options would describe it."""

from itertools import permutations
from typing import Any

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import filled
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload
from crowdlib.labels.reading.layouts.form import form, is_form
from crowdlib.labels.reading.layouts.lists import find_lists, from_lists
from crowdlib.labels.reading.layouts.long import long
from crowdlib.labels.reading.layouts.wide import find_raters, teams, wide
from crowdlib.labels.reading.names import (
    GOLD,
    LABEL,
    PEOPLE,
    PERSONAL,
    TASK,
    WORKER,
    best_named,
    words,
)
from crowdlib.labels.reading.questions import NUMBER


def _answers(export: Export) -> Answers:
    request, names = export.request, list(export.cells.columns)
    layout, several = request.layout, len(export.names) > 1
    if not (layout or request.worker or request.task or best_named(names, [*TASK, *WORKER])):
        _check_header(export)
    if layout in (None, "lists") and ((lists := find_lists(export)) or layout):
        return from_lists(export, lists or export.named("label") + export.named("worker"))
    if layout == "form" or (not layout and is_form(export)):
        return form(export)
    free = [name for name in names if name not in export.named("task") + export.named("label")]
    workers = export.named("worker") or best_named(free, WORKER)
    workers = workers or [n for n in free if words(n) & PEOPLE and words(n) & {"id", "ids"}]
    has_answer = request.label or best_named(free, LABEL)
    if several and not workers and layout != "wide" and (has_answer or len(names) == 2):
        return long(export, export.file_names(), names)
    if layout == "wide" or (not layout and (request.worker[1:] or not (workers or has_answer))):
        raters, workers = export.named("worker") or find_raters(export), []
        if raters and (answers := wide(export, raters)):
            rows_each = len(export.cells) / max(answers.task.nunique(), 1) / len(set(export.file))
            if layout or request.worker or rows_each < 2:
                return answers
    if len(workers) == 1 or (workers and request.worker):
        worker = columns.joined([export.cells[name] for name in workers])
        return long(export, worker, [name for name in names if name not in workers])
    if workers:
        raise export.either("worker", workers)
    raise export.error("found no worker.", *_by_shape(export))


def _check_header(export: Export) -> None:
    """Refuse a table whose columns are only numbered, or whose first row holds data."""
    names = [name.split(" (")[0] for name in export.cells.columns]
    if names in ([str(n + first) for n in range(len(names))] for first in (0, 1)):
        raise export.error("its columns have no names.", *_by_shape(export))
    top = export.cells[:10_000].to_numpy().T
    data = [name.isdigit() or name in cells for name, cells in zip(names, top, strict=True)]
    numbered = not data[0] and all(map(str.isdigit, names[1:])) and len(set(names)) == len(names)
    if 2 * sum(data) > len(data) and not numbered:  # Raters may be called 1, 2, 3.
        raise export.error("its first row seems to hold data, and no header.", {"header": False})


def _by_shape(export: Export) -> list[dict[str, Any]]:
    """Return options under which the table makes sense, going by its cells and not their names."""
    cells = export.cells[:20_000]
    sizes = cells.nunique().sort_values(kind="stable")
    full = [name for name in sizes.index if 1 < sizes[name] < len(cells)]
    full = [name for name in full if filled(cells[name]).mean() > 0.9]
    tries: list[dict[str, Any]] = []
    for worker, task in permutations(full[:12], 2):
        rest = [name for name in full if name not in (worker, task)]
        if rest and cells.duplicated([worker, task]).mean() < 0.05:
            label = (best_named(rest, LABEL) or rest)[0]
            hints = bool(best_named([task], TASK)) + bool(words(worker) & (PERSONAL | {"person"}))
            rank = -hints, sizes[worker] > sizes[task], sizes[label], sizes[task] * sizes[worker]
            tries.append({"rank": rank, "task": task, "worker": worker, "label": label})
    tries = sorted(tries, key=lambda each: each.pop("rank"))[:1]
    tasks = export.named("task") or best_named(cells.columns, TASK)
    others = [name for name in cells.columns if name not in tasks]
    tries += [{"layout": "lists", "label": n} for n in others if cells[n].str.startswith("[").all()]
    numbers = [name for name in others if cells[name].str.fullmatch(f"{NUMBER}|").all()]
    alone = export.named("label") or best_named(others, LABEL) or numbers or others[-1:]
    raters = [*teams(export, others), alone]
    return [*tries, {"layout": "wide", "worker": raters[0]}, {"layout": "form"}]


PLATFORM = Platform(
    "plain table",
    "",
    tuple(name for tiers in (TASK[:-1], WORKER, LABEL, GOLD) for tier in tiers for name in tier),
    _answers,
    Upload("It has a row per label. Give each to someone who has not seen that task."),
)
