"""doccano's export: a file for each member, which also lists what they have not labelled."""

from pathlib import PurePath

from crowdlib.labels.reading.columns import pick
from crowdlib.labels.reading.description import Answers, Export, Platform, Upload
from crowdlib.labels.reading.nested import EMPTY, choices
from crowdlib.labels.reading.questions import read_question


def _answers(export: Export) -> Answers:
    members = [PurePath(name).stem for name in export.names]
    if members[export.file[0]] == "all" and export.file[0] == export.file[-1]:
        raise export.error("a project with shared annotations keeps no single answers.")
    label = choices(export.cells["label"])
    question = read_question(export, "label", label.mask(label == EMPTY, ""), separators="|#")
    own = [name for name in export.raw.columns if name not in ("id", "label", "Comments")]
    inputs = {name: export.raw[name] for name in own}
    return Answers(question, export.ids("task", "id"), pick(members, export.file), inputs=inputs)


PLATFORM = Platform(
    "doccano",
    r"\A(?!.*^(worker|annotator|rater|user))(?=.*^id$)(?=.*^label$).*^(?-i:Comments)$",
    (),
    _answers,
    Upload("Import it into a new project, for members who have not seen it.", "jsonl", once=True),
    renumbers=True,
)
