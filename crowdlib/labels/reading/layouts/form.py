"""Forms, with a row per respondent and a column per task: Google Forms, Qualtrics and the like."""

import re

import numpy as np
import pandas as pd

from crowdlib.labels.reading import columns
from crowdlib.labels.reading.columns import filled, pick
from crowdlib.labels.reading.description import Answers, Export, listing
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


def form(export: Export, default: str = "") -> Answers:
    """Return a form's answers. Its tasks are the columns that share their classes."""
    cells = export.cells
    people = export.named("worker") or _respondents(export)[:1]
    tasks = export.named("task")
    if not tasks:
        names = [
            n
            for n in cells.columns
            if n not in people and not re.fullmatch(_ABOUT_THE_RESPONSE, n.replace(" ", ""), re.I)
        ]
        found = teams(export, names)
        if len(found) != 1:
            problem = (
                "the form asks several kinds of question."
                if found
                else "no columns of the form share their classes."
            )
            tries = ({"layout": "form", "task": team} for team in found or [names])
            raise export.error(problem, *tries)
        # Among the tasks, one on which all agree may have a class to itself.
        between = names[names.index(found[0][0]) : names.index(found[0][-1]) + 1]
        tasks = [n for n in between if n in found[0] or columns.sample(cells[n]).nunique() == 1]
        if aside := [name for name in names if name not in tasks]:
            export.notes.append(
                f"Not read as tasks, unless named with task=: {listing(aside, 10)}."
            )
    worker = export.column(default or "Timestamp")
    worker = worker.where(
        filled(worker), "row " + pd.Series(np.arange(1, len(cells) + 1)).astype(str)
    )
    if people:
        named = columns.joined([cells[name] for name in people])
        worker = named.where(filled(named), worker)
    elif not default:  # Two people may submit in one second.
        turn = worker.groupby([worker, export.file]).cumcount()
        worker = worker.mask(turn > 0, worker + " (" + (turn + 1).astype(str) + ")")
    row, task = np.divmod(np.arange(len(cells) * len(tasks)), len(tasks))
    answers = columns.in_turn([cells[name] for name in tasks])
    question = read_question(export, "label", answers, ["|", ";", ","])
    trial = columns.among(
        export.column("Status"), "survey preview", "survey test", "spam", "1", "2", "8"
    )
    return Answers(
        question,
        pick(tasks, task),
        pick(worker, row),
        row=row,
        inputs={"task": pick(tasks, task)},
        own_inputs=True,
        left_out={"preview, test or spam": trial[row] & bool(default)},
    )


def is_form(export: Export) -> bool:
    """Return whether each row is a respondent's, and several columns share their classes."""
    request, names = export.request, export.cells.columns
    if (
        request.task
        or request.label
        or request.worker[1:]
        or best_named(names, [*TASK[:4], *LABEL])
    ):
        return False
    people = export.named("worker") or _respondents(export)
    who = export.cells.loc[export.file == export.file[0], people[:1]]
    if people and 2 * who.nunique().iloc[0] <= len(who):
        return False
    stamped = names[0].lower() == "timestamp" or export.find("Completion time")
    asked = people and words(people[0]) & (PEOPLE | {"your"}) and not best_named(names, TASK)
    return bool((stamped or asked) and teams(export, [n for n in names if n not in people]))
