"""Whether a worker's pay would buy more elsewhere. Money is in units of the pay for a question.

A vote's *information* is the square of its accuracy's lead over chance. The *price of money* is the
information that the campaign has been getting for a unit. Keeping a worker of class g, who would
give T more answers, is better than dismissing them by

    surplus[g] = T (information[g] - r newcomers - (1 - r) s colleagues) / price + hire_cost.

r is the chance that a newcomer takes the seat: the share of seats refilled so far, divided among
those now vacant. Newcomers give what they have been giving, with the cost of hiring counted as
pay. If they give less, or none comes, the n - 1 colleagues get the money. Nobody labels a task
twice, so at m labels a task they can use only the share s = (n - 1) / (n - 1 + m) of it. (That
takes a task to need over k labels with probability m / (m + k).)

The class is uncertain, and dismissal ends the inquiry. Let `waste` be the expected negative part of
the surplus and `risk` the expected positive part. Classes whose accuracies differ by d are told
apart by one more nat in about w = 1 / (2 d^2) answers. Waiting that long loses waste w / T, and
avoids most of the risk. So a worker goes once risk < waste w / T, as in Wald's sequential test.
Until then each *check*, a task whose answer is fairly sure already, saves about waste / w.

Nobody goes before their pay has reached the cost of hiring. As in the ski-rental problem, that at
most doubles the cost of a bad hire, and does not rest on the model being right.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdlib._types import Floats
from crowdlib.campaign.fitting import WorkerFit
from crowdlib.campaign.records import KIND, WORKER, Records, WorkerRecord
from crowdlib.campaign.worker_model import learns
from crowdlib.teaching.actions import LEAVE, TEACH
from crowdlib.teaching.belief import p_right
from crowdlib.teaching.pomdp import coverage, p_correct

DISMISS = math.inf
HIRE_COST = 20.0  # The default, in questions.
_STAY = 200.0  # The answers to expect of a worker, until one has left.
# Accuracy on real tasks is only inferred. Where a whole crowd is within this error of chance, its
# measured information is mostly noise, and would make money look nearly worthless.
_ERROR = 0.2


@dataclass(frozen=True)
class Market:
    """What the campaign's money has been buying, as of the last fit.

    Attributes
    ----------
    fit : What is believed of the workers.
    typical, spend : The mean accuracy of a vote, and the money spent for one, teaching included.
    price, colleagues : Information for a unit of money: so far, and from the present staff.
    tenure, stay : The mean pay of a worker so far, and the further answers to expect of one.
    idle : The workers who have not said that they left, but have not answered lately.
    """

    fit: WorkerFit
    typical: float
    spend: float
    price: float
    colleagues: float
    tenure: float
    stay: float
    idle: int


def measure_market(fit: WorkerFit, records: Records) -> Market:
    """Return the market. Ten imagined votes of a middling worker steady the first estimates."""
    settings, history, votes = records.settings, records.history, len(fit.votes) + 10
    chance, history = 1 / len(settings.classes), history[history[:, KIND] != LEAVE]
    prices = np.where(history[:, KIND] == TEACH, settings.teach_cost / settings.cost, 1)
    pay = np.bincount(history[:, WORKER], prices, len(records.roster))
    leads = np.append(fit.expected - chance, [0.4 * (1 - chance)] * 10)
    typical, spend = chance + leads.mean(), (pay.sum() + 20) / votes
    price = np.mean(leads**2) / spend

    lately = np.unique(history[-max(len(history) // 5, 20) :, WORKER]).tolist()
    staff = [records.roster[index] for index in lately if index in records.present]
    if not staff:
        return Market(fit, typical, spend, price, price, _STAY, _STAY, len(records.present))
    now = p_right(fit.beliefs[[worker.spell for worker in staff]], fit.model.rates, fit.model.need)
    colleagues = min(float(np.mean((now - chance) ** 2)), price)
    # Those who left early, such as visitors, say nothing of how long the present staff will stay.
    beyond = pay - np.median(pay[[worker.index for worker in staff]])
    left = np.sum((beyond >= 0) & [worker.left for worker in records.roster])
    stay = (beyond.clip(0).sum() + _STAY) / (left + 1)
    idle = len(records.present) - len(staff)
    return Market(fit, typical, spend, price, colleagues, max(pay.mean(), 1), stay, idle)


def staff_size(market: Market, records: Records) -> int:
    """Return the number of workers among whom the rest of the money will be shared."""
    return max(len(records.present) - market.idle, 1)


def _cases(fit: WorkerFit, belief: Floats) -> list[tuple[float, float]]:
    """Return the probability and accuracy of each class. Learners know every rule, or do not.

    Until lessons are shown to work, failing to learn is no sign of guessing. So the guessers are
    then credited with the tasks that need no rule.
    """
    model = fit.model
    if not learns(model):
        return list(zip(belief[:, -1].tolist(), model.rates.guess.tolist(), strict=True))
    *known, share = belief[0].tolist()
    every, covered = math.prod(known), coverage(model.need, known)
    partial = (covered - every) / max(1 - every, 1e-12)
    untaught = coverage(model.need, np.zeros(model.rules)) if fit.wants_retests else 0
    return [
        (share * every, 1 - model.p_slip),
        (share * (1 - every), p_correct(partial, model.p_slip, model.p_guess)),
        (belief[1, -1], p_correct(untaught, model.p_slip, model.rates.guess[1])),
    ]


def judge(
    market: Market, records: Records, worker: WorkerRecord, belief: Floats, teachable: bool
) -> float:
    """Return the money that one more check is expected to save, or DISMISS.

    A learner who is `teachable` is worth what money has been buying, less the guessers' share.
    """
    settings, model, staff = records.settings, market.fit.model, staff_size(market, records)
    unseen, chance = len(records.tasks) - len(worker.seen), 1 / len(settings.classes)
    ahead = min(float(records.free) / settings.cost / staff, market.stay, unseen)
    overlap = min(float(records.budget) / settings.cost / len(records.tasks), staff)
    refill = records.filled / (records.filled + 1) / (records.vacant + 1)
    colleagues = market.colleagues * (staff - 1) / (staff - 1 + overlap)
    hiring = HIRE_COST if settings.hire_cost is None else settings.hire_cost / settings.cost
    newcomers = market.price * market.tenure / (market.tenure + hiring)
    elsewhere = refill * max(newcomers, colleagues) + (1 - refill) * colleagues

    risk = waste = kept = lost = 0.0
    for case, (share, accuracy) in enumerate(_cases(market.fit, belief)):
        own = max(accuracy - chance, 0) ** 2
        if teachable and learns(model) and case < 2:
            accuracy, own = market.typical, market.price / model.rates.share[0]
        surplus = share * (ahead * (own - elsewhere) / (market.price + _ERROR**2) + hiring)
        if surplus >= 0:
            risk, kept = risk + surplus, kept + surplus * accuracy
        else:
            waste, lost = waste - surplus, lost - surplus * accuracy
    rate = 2 * (kept / risk - lost / waste) ** 2 if risk and waste else 0  # 1 / w
    if risk * max(ahead * rate, 1) < waste and worker.steps >= hiring:
        return DISMISS
    return waste * rate
