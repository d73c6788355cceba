"""Refusing a file that could be read in several ways, with the options that would settle it."""

import json
import shlex
from collections.abc import Mapping
from typing import Any


class Unclear(ValueError):
    """A problem, and sets of options to try, the likeliest first.

    >>> print(Unclear("No worker.", {"worker": ["a", "b c"]}))
    No worker. Try worker=["a", "b c"] (command line: --worker a --worker 'b c').
    """

    def __init__(self, problem: str, *tries: Mapping[str, Any]) -> None:
        super().__init__(problem, *tries)
        self.problem, self.tries = problem, tries

    def __str__(self) -> str:
        advice = ", or ".join(map(_spelt_out, self.tries[:4]))
        return f"{self.problem} Try {advice}." if advice else self.problem


def _spelt_out(options: Mapping[str, Any]) -> str:
    arguments, flags = [], []
    for name, value in options.items():
        if value is False:
            arguments.append(f"{name}=False")
            flags.append(f"--no-{name}")
            continue
        values = [value] if isinstance(value, str) else list(value)
        shown = json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)
        arguments.append(f"{name}={shown}")
        flags += [f"--{name}{'=' if v[:1] == '-' else ' '}{shlex.quote(v)}" for v in values]
    return f"{', '.join(arguments)} (command line: {' '.join(flags)})"
