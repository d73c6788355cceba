"""The teaching model of Bragg, Mausam and Weld (2015), with classes of workers.

`pomdp` states Eq. 1, the accuracy of an answer. The paper leaves the order of events open. Ours is:

- Work or test: with `p_leave` the worker leaves, and nothing is paid or earned. Otherwise they
  answer with the skills that they hold, `cost` is paid, and then each known rule is forgotten
  with `p_lose`. Work earns `utility` times the accuracy gain; only a test's result is seen.
- Teach: `teach_cost` is paid and an unknown rule becomes known with `p_learn`. Nobody leaves or
  forgets. A lesson directly follows a test of its rule, unless the model allows `tell`.
- Reject: the episode ends.

The discount applies once per action.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Floats, PathName
from crowdlib.teaching.cassandra import write_pomdp
from crowdlib.teaching.pomdp import Problem, Rates, coverage, p_correct

PerRule: TypeAlias = float | Sequence[float]

MAX_RULES = 1000
MAX_CLASSES = 16
_PER_RULE = ("p_know", "p_learn", "p_lose")
_PER_CLASS = ("p_slip", "p_guess", "p_leave")


@dataclass(frozen=True)
class WorkerClass:
    """A share of the crowd with parameters of its own. Those left as None are the model's.

    Examples
    --------
    >>> import crowdlib as cl
    >>> slow = cl.WorkerClass("slow learners", share=0.3, p_learn=0.1)
    >>> cl.TeachingModel(classes=[slow, cl.WorkerClass.spammers(0.2)]).class_names
    ('ordinary', 'slow learners', 'spammers')
    """

    name: str
    share: float
    _: KW_ONLY
    p_know: PerRule | None = None
    p_learn: PerRule | None = None
    p_lose: PerRule | None = None
    p_slip: float | None = None
    p_guess: float | None = None
    p_leave: float | None = None

    def __post_init__(self) -> None:
        _store(self, "share", _checks.number(f"share of {self.name}", self.share, 0, 1))
        for name in _PER_RULE + _PER_CLASS:
            if (value := getattr(self, name)) is not None:
                check = _per_rule if name in _PER_RULE else _checks.probability
                _store(self, name, check(f"{name} of {self.name}", value))

    @classmethod
    def spammers(cls, share: float, accuracy: float = 0.5) -> "WorkerClass":
        """Return workers who are right with probability `accuracy` whatever they are taught."""
        accuracy = _checks.probability("accuracy", accuracy)
        return cls("spammers", share, p_know=0, p_learn=0, p_slip=1 - accuracy, p_guess=accuracy)


@dataclass(frozen=True)
class TeachingModel:
    """How workers learn, forget and leave, and what their answers cost and are worth.

    The defaults are the case of the paper's Figure 1.

    Attributes
    ----------
    rules
        The number of rules in the guidelines.
    p_need, p_know, p_learn, p_lose
        The probability that a question needs a rule, that a new worker knows it, that a lesson
        teaches it, and that it is forgotten after a question. One value, or one per rule.
    p_slip, p_guess
        The probability of a wrong answer with every needed rule, and of a right one without.
    p_leave
        The probability that the worker leaves when offered a question.
    cost, teach_cost, utility
        The pay for a question and for a lesson, and the value of one unit of accuracy gain.
    discount
        The weight of each action relative to the one before.
    prior
        The probability of each answer that a question offers, before any label.
    classes
        Groups of workers with other parameters. The share that they leave over is "ordinary".
    tell
        Whether a lesson may be given without a test before it.

    Examples
    --------
    >>> import crowdlib as cl
    >>> model = cl.TeachingModel(rules=2, p_need=0.5)
    >>> model.accuracy([[0, 0], [1, 0], [1, 1]]).round(2)
    array([0.6, 0.7, 0.9])
    """

    rules: int = 2
    _: KW_ONLY
    p_need: PerRule = 0.5
    p_know: PerRule = 0.2
    p_learn: PerRule = 0.4
    p_lose: PerRule = 0.05
    p_slip: float = 0.1
    p_guess: float = 0.5
    p_leave: float = 0.01
    cost: float = 0.1
    teach_cost: float = 0.1
    utility: float = 1.0
    discount: float = 0.99
    prior: Sequence[float] = (0.5, 0.5)
    classes: Sequence[WorkerClass] = ()
    tell: bool = False

    def __post_init__(self) -> None:
        _store(self, "rules", _checks.count("rules", self.rules, high=MAX_RULES))
        for name in ("p_need", *_PER_RULE):
            _store(self, name, _per_rule(name, getattr(self, name)))
        for name in _PER_CLASS:
            _store(self, name, _checks.probability(name, getattr(self, name)))
        for name in ("cost", "teach_cost", "utility"):
            _store(self, name, _checks.number(name, getattr(self, name), 0))
        _store(self, "discount", _checks.number("discount", self.discount, 0, 1, above=True))
        _store(self, "prior", _per_rule("prior", self.prior))
        if np.size(self.prior) < 2 or abs(sum(self.prior) - 1) > 1e-9:
            raise ValueError(f"prior must be two or more shares that sum to 1, not {self.prior}")
        if not isinstance(self.tell, bool | np.bool_):
            raise TypeError(f"tell must be True or False, not {self.tell!r}")
        self._check_classes()
        if self.discount * (1 - self.rates.leave.min()) > 1 - 1e-9:
            raise ValueError("discount must be below 1 when p_leave is 0, or no value is finite")
        if self.discount == 1 and self.tell:
            raise ValueError("discount must be below 1 with tell, or lessons could go on for ever")

    def _check_classes(self) -> None:
        _store(self, "classes", tuple(self.classes))
        if not all(isinstance(group, WorkerClass) for group in self.classes):
            raise TypeError(f"classes must be a list of WorkerClass, not {self.classes!r}")
        _checks.count("the number of classes", len(self.classes), 0, MAX_CLASSES)
        if (total := sum(group.share for group in self.classes)) > 1 + 1e-9:
            raise ValueError(f"the shares of classes must sum to at most 1, not {total:g}")
        for owner in (self, *self.classes):
            for name in ("p_need", *_PER_RULE):
                value = getattr(owner, name, None)
                if isinstance(value, tuple) and len(value) != self.rules:
                    raise ValueError(
                        f"{name} must be one value or one for each of the {self.rules} rules, "
                        f"not {len(value)} values"
                    )

    @cached_property
    def _groups(self) -> list[WorkerClass]:
        rest = 1 - sum(group.share for group in self.classes)
        ordinary = [WorkerClass("ordinary", rest)] if rest > 1e-9 else []
        return ordinary + [group for group in self.classes if group.share > 0]

    @property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class that has workers, in the order of `rates`."""
        return tuple(group.name for group in self._groups)

    @cached_property
    def rates(self) -> Rates:
        """The parameters of every class, as arrays."""

        def column(name: str, shape: tuple[int, ...]) -> Floats:
            own = (getattr(group, name) for group in self._groups)
            values = (getattr(self, name) if value is None else value for value in own)
            return np.array([np.broadcast_to(value, shape) for value in values], dtype=float)

        shares = np.array([group.share for group in self._groups])
        return Rates._make(
            [column(name, (self.rules,)) for name in _PER_RULE]
            + [column(name, ()) for name in _PER_CLASS]
            + [shares / shares.sum()]
        )

    @cached_property
    def need(self) -> Floats:
        """`p_need` with one entry per rule."""
        return np.full(self.rules, self.p_need, dtype=float)

    def accuracy(self, skills: ArrayLike, worker_class: int = 0) -> Floats:
        """Return the probability of a right answer to a real question (Eq. 1).

        `skills[..., rule]` is 1 for a known rule and 0 for an unknown one, or the probability
        that it is known. `worker_class` is an index into `class_names`.
        """
        known = np.moveaxis(np.asarray(skills, dtype=float) * np.ones(self.rules), -1, 0)
        slip, guess = self.rates.slip[worker_class], self.rates.guess[worker_class]
        return np.asarray(p_correct(coverage(self.need, known), slip, guess))

    def gain(self, accuracy: ArrayLike) -> Floats:
        """Return how much one answer of this accuracy improves the best guess (section 2.2).

        f = sum over answers a of max_z P(z) P(a | z), less max_z P(z), with errors spread evenly
        over the wrong answers. For two equally likely answers that is |accuracy - 1/2|: a worker
        who is reliably wrong is informative too.
        """
        prior = np.sort(self.prior)[::-1]
        rival = np.full(len(prior), prior[0])  # The likeliest truth other than the answer given.
        rival[0] = prior[1]
        right = np.asarray(accuracy, dtype=float)[..., None]
        best = np.maximum(prior * right, rival * (1 - right) / (len(prior) - 1))
        return np.asarray(best.sum(axis=-1) - prior[0])

    @cached_property
    def gain_lines(self) -> Floats:
        """Rows of (level, slope): `gain(accuracy)` is the largest level + slope * accuracy."""
        prior = np.sort(self.prior)
        rivals = prior[-2:, None] / (len(prior) - 1)
        bends = np.divide(rivals, prior + rivals, out=0 * (prior + rivals), where=rivals > 0)
        knots = np.unique(np.append(bends, [0, 1]).round(12))
        slopes = np.diff(self.gain(knots)) / np.diff(knots)
        return np.column_stack([self.gain(knots[1:]) - slopes * knots[1:], slopes])

    @cached_property
    def problem(self) -> Problem:
        """The model as arrays."""
        lines = self.utility * self.gain_lines - [self.cost, 0]
        prices = (self.cost, self.teach_cost, self.discount, bool(self.tell))
        return Problem(self.rates, self.need, lines, *prices)

    def write_pomdp(self, path: PathName) -> None:
        """Write this problem in Cassandra's .pomdp format, as ZMDP and SARSOP read it."""
        write_pomdp(self.problem, path)


def checked(model: object) -> TeachingModel:
    """Return `model` if it is one."""
    if not isinstance(model, TeachingModel):
        raise TypeError(f"model must be a TeachingModel, not {type(model).__name__}")
    return model


def _per_rule(name: str, value: Any) -> float | tuple[float, ...]:
    if np.ndim(value) == 0:
        return _checks.probability(name, value)
    return tuple(_checks.probability(name, item) for item in value)


def _store(frozen: object, name: str, value: object) -> None:
    object.__setattr__(frozen, name, value)
