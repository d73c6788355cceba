"""A good policy in about a millisecond, with no bounds: for those who replan often."""

import numpy as np

from crowdlib.teaching.backup import lookahead
from crowdlib.teaching.controller import fits, horizon
from crowdlib.teaching.factors import moves_of
from crowdlib.teaching.improve import first_draft, grown, improved, planning_problem
from crowdlib.teaching.index import index_of
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.tutor import Program

_EXACT_STATES = 32


def quick_program(model: TeachingModel) -> Program:
    """Return a policy whose `advice(belief, tested)` gives the action for any worker."""
    if not fits(model, _EXACT_STATES):
        moves = [moves_of(model, group) for group in range(len(model.rates.share))]
        return Program(model.rates, by_rule=index_of(model, moves))
    problem, rng = planning_problem(model), np.random.default_rng(0)
    draft = first_draft(problem)
    for size in (16, 40):
        draft = improved(problem, grown(problem, draft, size, rng), horizon(model))
    return Program(model.rates, ahead=lookahead(problem, draft.nodes, draft.value))
