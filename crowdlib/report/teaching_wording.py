"""A crowd, a policy and an action in plain words. Every number is computed from the plan."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdlib._types import Floats
from crowdlib.report.summary import counted
from crowdlib.teaching.actions import Action
from crowdlib.teaching.belief import new_worker, p_right, teach
from crowdlib.teaching.fitting.fit import TeachingFit
from crowdlib.teaching.model import TeachingModel
from crowdlib.teaching.planning.planner import Plan
from crowdlib.teaching.simulation import simulate_trace

_FOLLOWED, _LONGEST = 1000, 1000  # The workers who show what a policy does, and their questions.
STEPS = {"reject": "let {} go", "teach": "teach {}", "test": "test {}", "work": "give work to {}"}
_MEANINGS = {
    "p_know": "how often a new worker knows a rule",
    "p_learn": "how often a lesson works",
    "p_lose": "how fast workers forget",
    "p_guess": "the accuracy without a rule",
    "p_slip": "the accuracy with a rule",
    "p_leave": "how long workers stay",
}


def crowd(model: TeachingModel, fit: TeachingFit | None) -> tuple[str, ...]:
    """Return what is known of the crowd, and what is only assumed."""
    new = p_right(new_worker(model.rates), model.rates, model.need)
    pays = f"An answer is worth its pay above {_break_even(model):.0%}."
    if _break_even(model) >= 1:
        pays = "At these prices not even a perfect answer is worth its pay."
    said = [f"A new worker is right {new:.0%} of the time. {pays}"]
    if "spammers" in model.class_names:
        share = model.rates.share[model.class_names.index("spammers")]
        said.append(f"{share:.0%} of workers are spammers, whom no lesson helps.")
    if fit is None:
        return (*said, "There is no log, so all of this follows from your guesses.")
    gain, low, high = (100 * points for points in fit.lesson_gain)
    if np.isnan(gain):
        said.append(
            "The gain from a lesson is unknown: too few gold answers follow a lesson on their "
            "rule. Any advice to teach rests on assumptions, so treat it as a trial and refit."
        )
    elif gain:
        interval = f"90% interval {low:.1f} to {high:.1f}"
        said.append(f"One lesson adds {gain:.1f} points of accuracy on its rule ({interval}).")
    else:
        said.append("The log is best explained by lessons that do nothing.")
    informed = fit.parameters.groupby("parameter").informed.any()
    matters = _MEANINGS if gain else ["p_leave"]
    if assumed := [_MEANINGS[name] for name in matters if not informed.get(name, True)]:
        said.append(f"The log says little about {_listed(assumed)}, so that rests on assumptions.")
    if not fit.converged:
        said.append("The fit had not settled when it stopped.")
    return tuple(said)


def policy(plan: Plan, rules: Sequence[str]) -> tuple[str, ...]:
    """Return the habits of a plan, as it shows them on simulated workers."""
    first = plan.start().next()
    if first.kind == "reject":
        return (
            "Hire nobody new: at these prices no policy was found under which a new worker pays.",
        )
    log = simulate_trace(plan.model, plan, _FOLLOWED, max_questions=_LONGEST)
    opening = {"work": "real work", "test": "a gold question", "teach": "a lesson"}[first.kind]
    about = "" if first.rule is None else _on(rules[first.rule])
    said = [f"Start a new worker with {opening}{about}."]
    if first.kind == "test":
        passing, missing = _streak(plan, True), _streak(plan, False)
        either = [f"If they keep passing, {passing}.", f"If they keep missing, {missing}."]
        said += [f"Whether they pass or miss, {passing}."] if passing == missing else either
    return (*said, _lessons(log), _gold(log, rules), _dismissals(log))


def current(plan: Plan, workers: pd.DataFrame) -> tuple[str, ...]:
    """Return what to do with the workers of the log, and why it may differ for new ones."""
    if workers.empty:
        return ()
    counts = workers.action.value_counts()
    steps = ", ".join(step.format(counts[kind]) for kind, step in STEPS.items() if kind in counts)
    said = f"For your {counted(len(workers), 'current worker')}: {steps}."
    if counts.drop(plan.start().next().kind, errors="ignore").any():
        said += " They differ from new workers because their gold answers have told you about them."
    return (said,)


def reason(model: TeachingModel, belief: Floats, right: float, action: Action, rule: str) -> str:
    """Return why `action` suits a worker of this belief, who is `right` this often."""
    even = _break_even(model)
    standing = f"Likely {right:.0%} right, {'above' if right > even else 'short of'} the {even:.0%}"
    standing += " that pays"
    if "spammers" in model.class_names:
        spammer = belief[model.class_names.index("spammers"), -1]
        standing += f"; {min(spammer, 0.99):.0%} likely a spammer" * bool(spammer >= 0.25)
    if action.rule is None:
        if action.kind == "reject":
            return f"{standing}. More gold or lessons would not earn their cost."
        if right > even:
            return f"{standing}. Gold can wait."
        return f"{standing}, but they may be better than that, and gold would cost more."
    teach(taught := belief.copy(), model.rates.learn, action.rule)
    points = 100 * (p_right(taught, model.rates, model.need) - right)
    adds = f"lesson{_on(rule)} should add {points:.1f} points"
    if action.kind == "teach":
        answers = max(1, math.ceil(100 * model.teach_cost / model.utility / max(points, 1e-9)))
        return f"{standing}. A {adds}, which repays it in {counted(answers, 'answer')}."
    if points < 1:
        return f"{standing}. Gold will show better whether to keep them."
    return f"{standing}. Gold comes first, and then a {adds}."


def verdict(table: pd.DataFrame, margin: float) -> tuple[str, ...]:
    """Return how the first row of a comparison differs from the second, given a 95% margin."""
    ours, theirs = table.iloc[0], table.iloc[1]
    extra = ours.reward - theirs.reward
    change = f"{abs(extra):.3g} {'more' if extra > 0 else 'less'} (give or take {margin:.2g})"
    if abs(extra) <= margin:
        change = "no clear difference"
    return (
        f"A worker earns you {ours.reward:.3g} after pay under the recommended policy and "
        f"{theirs.reward:.3g} under your rule: {change}.",
        f"It uses {ours.gold:.1f} gold questions a worker, against your {theirs.gold:.1f}.",
        f"Of 100 workers hired it dismisses {100 * ours.dismissed:.0f}, "
        f"{100 * ours.good_dismissed:.0f} of them good. Your rule dismisses "
        f"{100 * theirs.dismissed:.0f}, {100 * theirs.good_dismissed:.0f} of them good.",
    )


def _break_even(model: TeachingModel) -> float:
    return 1 / len(model.prior) + model.cost / model.utility


def _on(rule: str) -> str:
    return f" on rule {rule}" if rule.isdigit() else f" on {rule!r}" * bool(rule)


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} or {items[-1]}"


def _streak(plan: Plan, correct: bool) -> str:
    """Return what becomes of a new worker whose gold answers are all right, or all wrong."""
    tutor, done = plan.start(), {"test": 0, "teach": 0}
    while (kind := tutor.next().kind) in done:
        if done[kind] > 20 * plan.model.rules:
            return "keep testing and teaching" if done["teach"] else "keep testing"
        done[kind] += 1
        tutor.record(correct if kind == "test" else None)
    lessons = f" and {counted(done['teach'], 'lesson')}" * bool(done["teach"])
    end = "give them real work" if kind == "work" else "let them go"
    return f"{end} after {counted(done['test'], 'gold question')}{lessons}"


def _lessons(log: pd.DataFrame) -> str:
    if not (log.action == "teach").any():
        return "Give no lessons: they would not earn their cost."
    taught = (log.action.shift(-1) == "teach")[log.action == "test"]
    passed = log.correct[taught.index].astype(bool)
    if not taught.any():
        lessons = (log.action == "teach").sum() / log.worker.nunique()
        return f"Give about {lessons:.1f} lessons a worker, without a gold question first."
    missed, right = (taught[rows].sum() / max(rows.sum(), 1) for rows in (~passed, passed))
    if min(missed, right) > 0.995:
        return "Follow every gold question with its lesson: a pass may have been a guess."
    return f"Give a lesson after {missed:.0%} of missed gold, and after {right:.0%} of passed gold."


def _gold(log: pd.DataFrame, rules: Sequence[str]) -> str:
    working = log[(log.action == "work").groupby(log.worker).cummax()]
    gold = working.rule[working.action == "test"]
    if gold.empty:
        return "Once a new worker is at work, give them no more gold."
    every = 1 + (working.action == "work").sum() / len(gold)
    shares = gold.value_counts(normalize=True)
    most = f", {shares.iloc[0]:.0%} of it{_on(rules[shares.index[0]])}"
    if shares.iloc[0] < 1.2 / len(rules):
        most = ", spread over the rules" * (len(rules) > 1)
    return f"Once they are at work, make about one question in {every:.0f} gold{most}."


def _dismissals(log: pd.DataFrame) -> str:
    theirs = log[log.worker.isin(log.worker[log.action == "reject"])]
    if theirs.empty:
        return "Expect to let no new worker go."
    gold = (theirs.action == "test").groupby(theirs.worker).sum()
    score = f", on which they score {theirs.correct.mean():.0%}" if gold.any() else ""
    return (
        f"Expect to let {len(gold) / log.worker.nunique():.0%} of new workers go, typically after "
        f"{counted(round(gold.median()), 'gold question')}{score}."
    )
