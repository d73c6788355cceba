"""Plain tables with a row per task, which holds a list of its answers."""

from dataclasses import replace

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import pick, sample
from crowdlib.labels.reading.description import (
    REJECTED,
    Answers,
    Export,
    listing,
)
from crowdlib.labels.reading.layouts.wide import (
    gold_column,
    row_ids,
    row_inputs,
)
from crowdlib.labels.reading.names import (
    ANSWERS,
    LABEL,
    PEOPLE,
    TASK,
    WORKER,
    best_named,
    words,
)
from crowdlib.labels.reading.nested import unfold
from crowdlib.labels.reading.questions import choose_question
from crowdlib.tables.cells import trimmed


def _about(name: str) -> set[str]:
    return {word.removesuffix("s") for word in words(name)}


def _lists_people(name: str) -> bool:
    return set() < _about(name) - {"id", "name"} <= PEOPLE


def find_lists(export: Export) -> list[str]:
    """Return the columns that list each task's answers and workers, if the table has such."""
    cells, request = export.cells, export.request
    plural = [n for n in cells.columns if (_about(n) - words(n)) & (ANSWERS | PEOPLE | {"id"})]
    records = rf'^\[\{{.*"(?:{"|".join(PEOPLE)})(?:_?id)?":'
    plural += [name for name in cells.columns if cells[name][:20].str.contains(records).any()]
    top = {
        n: sample(cells[n][:1000])
        for n in cells.columns
        if n in [*plural, *request.label, *request.worker]
    }
    people = [name for name in top if _lists_people(name) or name in request.worker]
    lists = [name for name in top if len(top[name]) and top[name].str.startswith(("[", "{")).all()]
    if not lists and {*people} & {*plural}:  # As in "ann,bo,cy" beside "oak,elm,oak".
        lists = [name for name in top if top[name].str.contains(",").any()]
    lists = [
        name
        for name in lists
        if name in people
        or name in request.label
        or _about(name) & ANSWERS
        or top[name].str.contains("{", regex=False).all()
    ]
    if request.label and {*request.label} & {*lists}:
        lists = [name for name in lists if name in [*request.label, *people]]
    # Beside one worker, or in one worker's file, a list is a set of ticks.
    workers = {*best_named(cells.columns, WORKER), *people} - {*lists}
    named = {*people} & {*lists} or any(top[n].str.contains("{", regex=False).any() for n in lists)
    several = export.file[0] != export.file[-1]
    return lists if not workers and (named or not several) else []


def from_lists(export: Export, lists: list[str]) -> Answers:
    """Return the answers in these lists, which run side by side."""
    if not lists:
        raise export.error("found no list of answers. Name its column with label=.")
    row, raw = unfold(export, {name: export.cells[name] for name in lists})
    short = [name.rpartition(".")[2] for name in raw.columns]
    short = [
        s if short.count(s) == 1 and s != "id" else n.partition(".")[2] or n
        for s, n in zip(short, raw.columns, strict=True)
    ]
    raw = raw.set_axis(short, axis=1) if len(set(short)) == len(short) else raw
    entries = replace(export, cells=trimmed(raw), raw=raw, file=export.file[row])
    given, outer = (
        entries.prefixed(""),
        [name for name in export.cells.columns if name not in lists],
    )
    tasks = export.named("task") or best_named(outer, TASK)[:1]
    task = pick(row_ids(export, tasks), row)
    people = entries.named("worker") or best_named(given, WORKER) or [*filter(_lists_people, given)]
    if people:
        worker = given.pop(people[0])
    else:
        export.notes.append("The lists do not say who answered, so each answer has its own worker.")
        worker = "unknown " + task + "/" + (task.groupby(row).cumcount() + 1).astype(str)
    likely = best_named(given, [["label"], *LABEL, ["value"]])
    question = choose_question(
        entries, given, "", given.keys() - (likely or given), sure=bool(people)
    )
    # One worker does not tick an option twice.
    twice = columns.groups(row, question.label).max() < len(row) - 1
    if not (people or twice or export.request.layout or words(lists[0]) & PEOPLE):
        problem = f"{listing(lists)} could list several workers' answers, or one worker's ticks."
        raise export.error(problem, {"layout": "lists"}, {"layout": "wide", "worker": lists[0]})
    counted = "vote" in _about(lists[0]) and export.cells[lists[0]].str.startswith("{").any()
    if counted and not export.request.layout and question.label.str.fullmatch(r"\d*").all():
        problem = f"{listing(lists)} seems to count the votes for each class."
        raise export.error(f"{problem} Single answers are needed.", {"layout": "lists"})
    refused = columns.among(entries.column("status"), "rejected", "discarded", "draft")
    rest = [name for name in outer if name not in tasks]
    gold = gold_column(export, rest, question.label)
    inputs = export.named("inputs") or row_inputs(export, rest, lists, question.label)
    return Answers(
        question,
        task,
        worker,
        row=row,
        inputs={name: export.raw[name] for name in tasks + inputs},
        left_out={REJECTED: refused},
        gold=None if gold is None else pick(gold, row),
    )
