"""Histories rearranged for Baum-Welch, so that its cost goes with tests and lessons alone.

Given a worker's class, each rule is a two-state chain of its own, unless some test needs several
rules: rules linked in that way share one chain over their joint states. A run of g questions that
do not touch a rule only makes it known with (1 - p_lose)^g times the probability, so the run folds
into the rule's next step. Steps with the same rule, gap and outcome are one *move*, whose 2 x 2
matrix is computed once per pass.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Ints
from crowdlib.teaching.actions import LEAVE, TEACH, TEST, WORK

ALSO = LEAVE + 1  # An event (ALSO, rule, NONE) says that the next test needs this rule too.
MAX_LINKED = 10

# What a move does after forgetting. A guessed answer is one for which another rule was missing.
WRONG, RIGHT, GUESSED_WRONG, GUESSED_RIGHT, LESSON, START, NOTHING = range(7)


class Links(NamedTuple):
    """For each rule: the first rule of its group, its bit in the group's state, and the states."""

    group: Ints
    bit: Ints
    width: Ints


class Chains(NamedTuple):
    """Every worker's chains.

    Attributes
    ----------
    moves
        Rows of (rule, gap, outcome, the rule's bit, the bits of the test's other rules). A test
        with other rules is followed by its guessed twin.
    steps
        The move of each step.
    spans
        For each chain, (first step, end, number of states).
    workers
        For each worker, (first chain, end, questions answered, times left).
    room
        The most forward variables that one worker needs.
    """

    moves: Ints
    steps: Ints
    spans: Ints
    workers: Ints
    room: int

    def without_leaving(self) -> "Chains":
        """Return these chains with no record of who stayed, so that only test results count."""
        return self._replace(workers=self.workers * (np.arange(4) < 2))


def unlinked(rules: int) -> Links:
    """Return the links of rules that are always tested one at a time."""
    return Links(np.arange(rules), np.ones(rules, np.int64), np.full(rules, 2))


def linked(names: Sequence[str], needs: Iterable[Sequence[int]]) -> Links:
    """Return the links of the named rules, given the indices that each kind of test needs."""
    group, bit, width = unlinked(len(names))
    for need in needs:
        if len(need) > 1 and np.ptp(group[need]):
            members = np.flatnonzero(np.isin(group, group[need]))
            if len(members) > MAX_LINKED:
                raise ValueError(
                    f"Gold that needs several rules links {len(members)} of them, and the limit is "
                    f"{MAX_LINKED}. Merge some of {', '.join(names[i] for i in members[:20])}."
                )
            group[members], width[members] = members[0], 2 ** len(members)
            bit[members] = 2 ** np.arange(len(members))
    return Links(group, bit, width)


def arrange(events: Ints, starts: Ints, links: Links) -> Chains:
    """Return the chains of `events[n, 3]`, of which worker w owns `starts[w]:starts[w + 1]`."""
    events, starts = np.ascontiguousarray(events, np.int32), np.ascontiguousarray(starts, np.int64)
    if events.ndim != 2 or events.shape[1] != 3 or starts.ndim != 1 or not len(starts):
        raise ValueError("events must have three columns, and starts one entry per worker and one")
    size = len(events) - int(np.count_nonzero(events[:, 0] == WORK))
    slots = np.zeros(1 << (4 * size).bit_length(), np.int32)
    moves, steps = np.empty((3 * size, 5), np.int32), np.empty(2 * size, np.int32)
    spans, workers = np.empty((size, 3), np.int64), np.zeros((len(starts) - 1, 4), np.int64)
    scratch = np.zeros((7, len(links.group)), np.int64)
    n_moves, n_steps, n_spans, room = _arrange(
        events, starts, *links, slots, moves, steps, spans, workers, scratch
    )
    if room < 0:
        raise ValueError(
            f"starts must rise within events, tests and lessons must name one of the "
            f"{len(links.group)} rules, and each test must have a result of 0 or 1"
        )
    return Chains(moves[:n_moves].copy(), steps[:n_steps], spans[:n_spans], workers, room)


@kernel
def _arrange(
    events: Ints,
    starts: Ints,
    group: Ints,
    bit: Ints,
    width: Ints,
    slots: Ints,
    moves: Ints,
    steps: Ints,
    spans: Ints,
    workers: Ints,
    scratch: Ints,
) -> tuple[int, int, int, int]:
    """Fill the last arrays. `slots` is a hash table of moves, by their index plus one.

    The last number returned, the room, is -1 if the history is malformed.
    """
    seen, met, clock = scratch[0], scratch[1], scratch[2]  # By rule.
    size, cursor, span, touched = scratch[3], scratch[4], scratch[5], scratch[6]  # By group.
    n_moves = n_steps = n_spans = room = 0
    for w in range(len(workers)):
        if not 0 <= starts[w] <= starts[w + 1] <= len(events):
            return 0, 0, 0, -1
        n_touched = 0
        for i in range(starts[w], starts[w + 1]):
            kind, rule = events[i, 0], events[i, 1]
            if kind == TEST or kind == TEACH or kind == ALSO:  # noqa: SIM109
                if not 0 <= rule < len(group) or (kind == TEST and not 0 <= events[i, 2] <= 1):
                    return 0, 0, 0, -1
                if size[group[rule]] == 0:
                    touched[n_touched] = group[rule]
                    n_touched += 1
                size[group[rule]] += 1 if seen[rule] == w + 1 else 2
                seen[rule] = w + 1
        workers[w, 0] = n_spans
        needed = 0
        for g in touched[:n_touched]:
            span[g], cursor[g] = n_spans, n_steps
            spans[n_spans, 0], spans[n_spans, 1], spans[n_spans, 2] = n_steps, n_steps, width[g]
            n_spans += 1
            n_steps += size[g]
            needed += (size[g] + 1) * (width[g] + 1)
            size[g] = 0
        workers[w, 1] = n_spans
        room = max(room, needed)

        questions = others = 0
        i = starts[w]
        while i < starts[w + 1]:
            kind, rule = events[i, 0], events[i, 1]
            if kind == TEST or kind == TEACH or kind == ALSO:  # noqa: SIM109
                g, mask = group[rule], 0
                if met[rule] != w + 1:  # Start the rule, then come back to this event.
                    met[rule], clock[rule] = w + 1, 0
                    gap, outcome, kind = 0, START, -1
                    i -= 1
                else:
                    gap, clock[rule] = questions - clock[rule], questions
                    outcome = LESSON if kind == TEACH else NOTHING
                    if kind == ALSO:
                        others |= bit[rule]
                    elif kind == TEST:
                        outcome, mask, others = events[i, 2], others, 0
                        spans[span[g], 1] = cursor[g] + 1  # Nothing after the last test is seen.
                slot = rule * 7919 + gap * 40503 + outcome * 611953 + mask * 104729
                while True:
                    slot &= len(slots) - 1
                    m = slots[slot] - 1
                    if m < 0:
                        m, slots[slot] = n_moves, n_moves + 1
                        for twin in range(2 if mask else 1):
                            move = moves[n_moves]
                            move[0], move[1], move[2] = rule, gap, outcome + GUESSED_WRONG * twin
                            move[3], move[4] = bit[rule], mask
                            n_moves += 1
                    move = moves[m]
                    if (
                        move[0] == rule
                        and move[1] == gap
                        and move[2] == outcome
                        and move[4] == mask
                    ):
                        break
                    slot += 1
                steps[cursor[g]] = m
                cursor[g] += 1
            if kind == TEST or kind == WORK:  # noqa: SIM109
                questions += 1
            elif kind == LEAVE:
                workers[w, 3] += 1
            i += 1
        workers[w, 2] = questions
    return n_moves, n_steps, n_spans, room
