"""Plain tables with a row per task, which holds a list of its answers."""

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import pick, sample
from crowdlib.labels.reading.description import REJECTED, Answers, Export, listing
from crowdlib.labels.reading.layouts.wide import by_row
from crowdlib.labels.reading.names import ANSWERS, LABEL, PEOPLE, TASK, WORKER, best_named, words
from crowdlib.labels.reading.nested import unfold
from crowdlib.labels.reading.questions import choose_question

_BY_PEOPLE = rf'^\[\{{.*"(?:{"|".join(PEOPLE)})(?:_?id)?":'


def _about(name: str) -> set[str]:
    return {word.removesuffix("s") for word in words(name)}


def _names_people(name: str) -> bool:
    return set() < _about(name) - {"id", "name"} <= PEOPLE


def find_lists(export: Export) -> list[str]:
    """Return the columns that list each task's answers and workers, if the table has such."""
    top = {str(name): sample(cells) for name, cells in export.cells[:1000].items()}
    people = [name for name in top if _names_people(name) or name in export.request.worker]
    records = [name for name in top if top[name].str.contains(_BY_PEOPLE).any()]
    plural = [name for name in top if (_about(name) - words(name)) & ANSWERS]
    answers = [name for name in top if name in export.request.label] or plural + records
    answers += [
        name for name in people if _about(name) != words(name) or name in export.request.worker
    ]
    names = [name for name in top if name in answers and len(top[name])]
    lists = [name for name in names if top[name].str.startswith(("[", "{")).all()]
    if not lists and len(commas := [n for n in names if top[n].str.contains(",").any()]) > 1:
        lists = commas  # As in "ann,bo,cy" beside "oak,elm,oak".
    # Beside one worker, or in one worker's file, a list is a set of ticks.
    if {*best_named(top, WORKER), *people} - {*lists} or all(
        n in people and "{" not in top[n][0] for n in lists
    ):
        return []
    named = people or any(top[name].str.contains("{", regex=False).any() for name in lists)
    return lists if named or len(export.names) == 1 else []


def from_lists(export: Export, lists: list[str]) -> Answers:
    """Return the answers in these lists, which run side by side."""
    if not lists:
        raise export.error("found no list of answers. Name its column with label=.")
    row, raw = unfold(export, {name: export.cells[name] for name in lists})
    short = [name.replace(".id", "_id").rpartition(".")[2] for name in raw.columns]
    entries = export.with_rows(
        raw.set_axis(short, axis=1) if len({*short}) == len(short) else raw, row
    )
    given = entries.prefixed("")
    tasks = (
        export.named("task")
        or best_named([n for n in export.cells.columns if n not in lists], TASK)[:1]
    )
    task, inputs, unsure = by_row(export, tasks, lists)
    task = pick(task, row)
    people = entries.named("worker") or best_named(given, WORKER) or [*filter(_names_people, given)]
    if people:
        worker = given.pop(people[0])
    else:
        export.notes.append("The lists do not say who answered, so each answer has its own worker.")
        worker = "unknown " + task + "/" + (task.groupby(row).cumcount() + 1).astype(str)
    unlikely = given.keys() - (best_named(given, [["label"], *LABEL, ["value"]]) or given)
    question = choose_question(entries, given, "", unlikely, sure=bool(people))
    twice = columns.groups(row, question.label).max() < len(row) - 1  # Then they are not ticks.
    counts = (
        "vote" in _about(lists[0]) and people == ["worker"] and question.label.str.isdigit().all()
    )
    if not export.request.layout and (counts or not (people or twice or words(lists[0]) & PEOPLE)):
        problem = f"{listing(lists)} could hold single answers, or else ticks or counts of votes."
        raise export.error(problem, {"layout": "lists"}, {"layout": "wide", "worker": lists[0]})
    refused = columns.among(entries.column("status"), "rejected", "discarded", "draft")
    return Answers(question, task, worker, row, inputs, unsure, {REJECTED: refused})
