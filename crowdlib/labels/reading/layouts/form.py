"""Forms, with a row per respondent and a column per task: Google Forms, Qualtrics and the like."""

import re

import numpy as np

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import filled, pick
from crowdlib.labels.reading.description import Answers, Export
from crowdlib.labels.reading.layouts.wide import teams
from crowdlib.labels.reading.names import LABEL, PEOPLE, PERSONAL, TASK, WORKER, best_named, words
from crowdlib.labels.reading.questions import read_question

_ABOUT_THE_RESPONSE = (
    r"timestamp|(start|end|recorded)date|(start|completion)time|status|progress|finished|id"
    r"|duration.*|ipaddress|responseid|recipient.*|external.*|location.*|distributionchannel"
    r"|userlanguage|(total)?score|.*_(text|do(_.*)?|(first|last)click|pagesubmit|clickcount)"
    r"|.*\[(score|feedback)\]"
)


def _respondents(export: Export) -> list[str]:
    """Return the columns that are named as a form asks for its respondent."""
    asks = PERSONAL | {"your", "address", "full", "what", "is", "id", "prolific", "pid", "s"}
    names = [n for n in export.cells.columns if filled(export.cells[n]).any()]
    who = PERSONAL - {"ip", "session"} | {"pid"}
    return best_named(names, WORKER) or [n for n in names if words(n) <= asks and words(n) & who]


def is_form(export: Export) -> bool:
    """Return whether each row is a respondent's, and several columns share their classes."""
    request, names = export.request, export.cells.columns
    if request.task + request.label + request.worker[1:] + best_named(names, [*TASK[:4], *LABEL]):
        return False
    people = export.named("worker") or _respondents(export)
    who = export.cells.loc[export.file == export.file[0], people[:1]]
    if people and 2 * who.nunique().iloc[0] <= len(who):
        return False
    stamped = names[0].lower() == "timestamp" or export.find("Completion time")
    asked = people and words(people[0]) & (PEOPLE | {"your"}) and not best_named(names, TASK)
    return bool((stamped or asked) and teams(export, [n for n in names if n not in people]))


def form(export: Export, response: str = "Timestamp") -> Answers:
    """Return a form's answers. The column `response` stands in for a respondent with no name."""
    cells, people = export.cells, export.named("worker") or _respondents(export)[:1]
    tasks = export.named("task") or _tasks(export, people)
    worker = export.column(response)
    turn = worker.groupby([worker, export.file]).cumcount() + 1  # Two may submit in one second.
    worker = worker.mask((turn > 1) | ~filled(worker), worker + "#" + turn.astype(str))
    if people:
        named = columns.joined([cells[name] for name in people])
        worker = named.where(filled(named), worker)
    row, place = np.divmod(np.arange(len(cells) * len(tasks)), len(tasks))
    answers, task = columns.in_turn([cells[name] for name in tasks]), pick(tasks, place)
    question = read_question(export, "label", answers, separators="|;,")
    return Answers(question, task, pick(worker, row), row, {"task": task})


def _tasks(export: Export, people: list[str]) -> list[str]:
    """Return the columns that share their classes."""
    names = [name for name in export.cells.columns if name not in people]
    names = [n for n in names if not re.fullmatch(_ABOUT_THE_RESPONSE, n.replace(" ", ""), re.I)]
    if len(found := teams(export, names)) != 1:
        tries = ({"layout": "form", "task": team} for team in found or [names])
        raise export.error(f"{len(found)} sets of the form's columns share their classes.", *tries)
    # Among the tasks, one on which all agree may have a class to itself.
    between = names[names.index(found[0][0]) : names.index(found[0][-1]) + 1]
    tasks = [n for n in between if n in found[0] or columns.sample(export.cells[n]).nunique() == 1]
    export.set_aside("read as tasks", "task", [name for name in names if name not in tasks])
    return tasks
