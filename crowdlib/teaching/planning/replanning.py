"""A good policy in about a millisecond, with no bounds: for those who replan often."""

from typing import Any

import numpy as np

from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.factors import Moves, moves_of
from crowdlib.teaching.planning.index import index_of, sample_values
from crowdlib.teaching.tutor import Program

# Chosen by simulation on random crowds: readier to teach, and slower to reject, than all zeros.
_PATIENT = (0.15, 0.0, -0.5, 0.0, -0.5, 0.0, 1.0)
_DEPTH, _WORKERS = 3, 8


def quick_program(model: TeachingModel, *, patient: bool = True) -> Program:
    """Return a policy whose `advice(belief, tested)` gives the action for any worker.

    It is the index policy, with the same weights for every crowd. `patient` weights earn more
    undiscounted reward. The others reject more nearly where `plan` does.

    Examples
    --------
    >>> from crowdlib.teaching.actions import NONE, Action
    >>> from crowdlib.teaching.belief import belief_array
    >>> model = TeachingModel()
    >>> Action.of(*quick_program(model).advice(belief_array(model, [0.9, 0.1]), NONE)[:2])
    Action(kind='test', rule=1)
    """
    rates, settings = model.rates, _PATIENT if patient else ()
    moves = [moves_of(model, group) for group in range(len(rates.share))]
    if any((field != field[..., :1]).any() for field in (model.need, *rates[:3])):
        return Program(rates, by_rule=index_of(model, moves, settings))
    index = index_of(model, [_first_rule(own) for own in moves], settings)  # All are alike.
    factor, testing, telling = (
        table.repeat(model.rules, axis=1) for table in (index.factor, index.testing, index.telling)
    )
    return Program(rates, by_rule=index._replace(factor=factor, testing=testing, telling=telling))


def reweighted(program: Program, **weights: Any) -> Program:
    """Return a quick program with other values for some weights of its `Index`."""
    assert program.by_rule
    return program._replace(by_rule=program.by_rule._replace(**weights))


def rough_value(model: TeachingModel, program: Program, rng: np.random.Generator) -> float:
    """Return a new worker's value under a quick program, simulated, plus one standard error."""
    assert program.by_rule
    values = sample_values(program.by_rule, model, _DEPTH, _WORKERS, rng)
    return float(values.mean() + values.std() / _WORKERS**0.5)


def _first_rule(moves: Moves) -> Moves:
    by_rule = Moves._make(table[..., :1, :].copy() for table in moves)
    return by_rule._replace(chance=moves.chance)
