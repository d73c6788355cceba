"""Learning a crowd from its log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.tables.sources import Source, source_name
from crowdlib.teaching.fitting import estimates
from crowdlib.teaching.fitting.log import Log, read_log
from crowdlib.teaching.fitting.selection import Effort, choose
from crowdlib.teaching.fitting.shapes import Shape
from crowdlib.teaching.fitting.tracing import WorkerBeliefs, predictions, worker_beliefs
from crowdlib.teaching.model import TeachingModel

_SETTINGS = ("p_need", "p_leave", "cost", "teach_cost", "utility", "discount", "prior", "tell")
_EFFORT = Effort()


@dataclass(frozen=True, eq=False, repr=False)
class TeachingFit:
    """What a log says of its crowd.

    Attributes
    ----------
    model
        The most probable rates, with the settings that were given.
    rules
        The name of each rule, in index order.
    parameters
        A row for each parameter, class and rule: estimate, the low and high ends of a 90%
        interval, and whether the log informed it more than the prior did.
    lesson_gain
        How much one lesson raises a new worker's accuracy on its rule, then the ends of a 90%
        interval. It is (0, 0, nan) if the log is best explained by lessons that do nothing, and
        all nan if it cannot tell: no test follows a lesson, or the prior outweighs the few that do.
    log_likelihood
        Of the test results, and of leaving if that was fitted.
    converged
        False if the last climb ran out of iterations.

    Examples
    --------
    >>> import crowdlib as cl
    >>> fit = cl.fit_teaching(cl.simulate_log(cl.TeachingModel(), workers=300))
    >>> fit.converged, round(fit.model.p_slip, 1)
    (True, 0.1)
    """

    model: TeachingModel
    rules: tuple[str, ...]
    parameters: pd.DataFrame
    lesson_gain: tuple[float, float, float]
    log_likelihood: float
    converged: bool

    def predict(self, log: Source) -> Floats:
        """Return, for each test row in order, P(correct | that worker's earlier rows)."""
        return predictions(read_log(log, self.rules), self.model.rates)

    def beliefs(self, log: Source) -> WorkerBeliefs:
        """Return the current belief about each worker of `log`."""
        return worker_beliefs(log, self.model, self.rules)

    def __repr__(self) -> str:
        return (
            f"TeachingFit(rules={len(self.rules)}, classes={len(self.model.class_names)}, "
            f"log_likelihood={self.log_likelihood:.1f}, converged={self.converged})"
        )


def fit_teaching(
    log: Source,
    *,
    rules: int | Sequence[str | int] | None = None,
    classes: bool = True,
    per_rule: bool = True,
    restarts: int = _EFFORT.restarts,
    iterations: int = _EFFORT.iterations,
    rng: Seed = 0,
    encoding: str | None = None,
    **settings: Any,
) -> TeachingFit:
    """Return the crowd that best explains a log, with as much detail as the log supports.

    Parameters
    ----------
    log
        A path or a table with a row per event, in time order: worker, action ("work", "test",
        "teach", "leave" or "reject"), rule ("a+b" for several) and correct.
    rules
        The rules' names in index order, or their number. By default, the log's names, sorted.
    classes, per_rule
        Whether workers, and rules, may differ if the evidence says that they do.
    restarts, iterations
        The starting points for each shape of crowd, and the most passes over the log from each.
    rng
        The seed of the starting points.
    encoding
        That of a text file, if it is not UTF-8.
    **settings
        What a log cannot tell, as for `TeachingModel`: p_need (by default 1 / rules), cost,
        teach_cost, utility, discount, prior and tell. p_leave is fitted if the log has "leave"
        rows and it is not given; otherwise its default is 0.01.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> log = pd.DataFrame({"worker": ["ann", "bob"] * 20, "action": "test",
    ...                     "rule": "dates", "correct": [True, False] * 20})
    >>> fit = cl.fit_teaching(log, cost=0.05)
    >>> fit.rules, fit.converged, fit.predict(log)[-2:].round(1)
    (('dates',), True, array([1., 0.]))
    """
    restarts = _checks.count("restarts", restarts, high=1000)
    iterations, generator = _checks.count("iterations", iterations), _checks.generator(rng)
    for name in settings:
        if name not in _SETTINGS:
            raise TypeError(f"fit_teaching has no setting {name}. It has {', '.join(_SETTINGS)}.")
    read = read_log(log, rules, encoding)
    if not read.workers:
        raise ValueError(f"{source_name(log)} has no events")
    return fit_log(read, classes, per_rule, Effort(restarts, iterations, generator), **settings)


def fit_log(
    log: Log, classes: bool = True, per_rule: bool = True, effort: Effort = _EFFORT, **settings: Any
) -> TeachingFit:
    """Return what `fit_teaching` does, for a log that has been read."""
    rules = len(log.rules)
    settings.setdefault("p_need", 1 / rules)
    given = TeachingModel(rules, **settings)
    leaving = log.records_leaving and "p_leave" not in settings
    point, converged = choose(log, Shape(rules, leaving), classes, per_rule, effort)
    model = estimates.to_model(point, given)
    parameters = estimates.to_frame(point, model, log.rules)
    gain = estimates.lesson_gain(point) if log.tests_lessons else estimates.UNKNOWN
    return TeachingFit(model, log.rules, parameters, gain, point.log_likelihood, converged)
