"""The usual size of each notebook, and ten times that."""

from pathlib import Path

import yaml

from benchmarks.calls import labels, log

# What sets a notebook's cost, where that is not `runs`, and the factor that makes it ten times.
KNOBS = {
    "11": ("points", 10**0.5),
    "12": ("points", 10**0.5),
    "14": ("effort", 10),
    "21": ("points", 10),
    "23": ("crowds", 10),
    "24": ("crowds", 10),
}

# Notebooks for a user's own file: the parameter that names it, a simulator and the usual size.
FILES = {
    "51": ("labels", labels, 100_000),
    "52": ("log", log, 1000),
    "53": ("labels", labels, 3000),
}


def scaled(size, factor):
    if isinstance(size, dict):
        return {name: scaled(part, factor) for name, part in size.items()}
    return round(size * factor)


def larger_sizes(notebook, folder):
    """Yield the name and the parameters of each size above the notebook's defaults."""
    number, full = notebook.stem[:2], notebook.parent / "full" / f"{notebook.stem}.yaml"
    if number in FILES:
        parameter, simulate, size = FILES[number]
        for name, factor in ("usual", 1), ("ten times", 10):
            simulate(factor * size).to_csv(path := Path(folder, f"{factor}.csv"), index=False)
            yield name, {parameter: str(path)}
    elif full.exists():
        usual, (knob, factor) = yaml.safe_load(full.read_text()), KNOBS.get(number, ("runs", 10))
        yield "usual", usual
        if knob in usual:
            yield "ten times", usual | {knob: scaled(usual[knob], factor)}
