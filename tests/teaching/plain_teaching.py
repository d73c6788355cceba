"""Slow, obvious versions of the teaching problem, which share no code with the library."""

import math
import random
from types import SimpleNamespace

import numpy as np

import crowdlib as cl


def random_model(seed, rules=None, **fixed):
    """Return a model in which teaching often pays, with classes, tell and odd priors at times."""
    draw = np.random.default_rng(seed)
    rules = rules or int(draw.integers(1, 3))
    odd = cl.WorkerClass("odd", 0.3, p_learn=draw.uniform(0, 0.5), p_slip=0.3, p_leave=0.15)
    settings = {
        "p_need": draw.uniform(0.5, 1.5, rules).clip(0, rules) / rules,
        "p_know": draw.uniform(0, 0.6, rules),
        "p_learn": draw.uniform(0.2, 1, rules),
        "p_lose": draw.uniform(0, 0.1, rules) / rules,
        "p_slip": draw.uniform(0, 0.2),
        "p_guess": draw.uniform(0.3, 0.6),
        "p_leave": draw.uniform(0.01, 0.05),
        "cost": draw.uniform(0.02, 0.15),
        "teach_cost": draw.uniform(0, 0.15),
        "discount": draw.uniform(0.94, 0.99),
        "prior": [(0.5, 0.5), (0.5, 0.5), (0.6, 0.4), (0.4, 0.3, 0.3)][draw.integers(4)],
        "classes": [(), (), [odd], [cl.WorkerClass.spammers(0.2)]][draw.integers(4)],
        "tell": bool(draw.random() < 0.3),
    }
    return cl.TeachingModel(rules, **settings | fixed)


def gain(prior, accuracy):
    """Section 2.2's f, as a sum over the answers that a worker could give."""
    total, wrong = 0.0, (1 - accuracy) / (len(prior) - 1)
    for answer in range(len(prior)):
        total += max(p * (accuracy if truth == answer else wrong) for truth, p in enumerate(prior))
    return total - max(prior)


def tutorial_reward(model, repeats, rng: random.Random):
    """Return what one worker earns under a tutorial, one coin at a time. Rules are all alike."""
    known = [rng.random() < model.p_know for _ in range(model.rules)]
    due, reward = [rule for rule in range(model.rules) for _ in range(repeats)], 0.0
    while rng.random() >= model.p_leave:
        reward -= model.cost
        if not due:
            covered = math.prod(1 - model.p_need * (not skill) for skill in known)
            accuracy = model.p_guess * (1 - covered) + (1 - model.p_slip) * covered
            reward += model.utility * gain(model.prior, accuracy)
        known = [skill and rng.random() >= model.p_lose for skill in known]
        if due:
            rule = due.pop(0)
            known[rule] = known[rule] or rng.random() < model.p_learn
            reward -= model.teach_cost
    return reward


def read_pomdp(path):
    """Parse the lines of Cassandra's format that `write_pomdp` uses."""
    lines = [line.replace(":", " ").split() for line in path.read_text().splitlines()]
    head = {line[0]: line[1:] for line in lines}
    state, action, seen = (
        {name: index for index, name in enumerate(head[key])}
        for key in ("states", "actions", "observations")
    )
    flat = SimpleNamespace(
        actions=head["actions"],
        discount=float(head["discount"][0]),
        start=np.array(head["start"], dtype=float),
        transition=np.zeros((len(action), len(state), len(state))),
        observation=np.zeros((len(action), len(state), len(seen))),
        reward=np.zeros((len(action), len(state))),
    )
    for key, *fields in lines:
        if key == "T":
            flat.transition[action[fields[0]], state[fields[1]], state[fields[2]]] = fields[3]
        elif key == "O":
            flat.observation[action[fields[0]], state[fields[1]], seen[fields[2]]] = fields[3]
        elif key == "R":
            flat.reward[action[fields[0]], state[fields[1]]] = fields[4]
    flat.step = np.einsum("ast,ato->aost", flat.transition, flat.observation)
    return flat


def point_based_value(flat, beliefs=250, sweeps=150):
    """Return a lower bound on a flat POMDP's value, from backups at beliefs met at random."""
    draw, points = np.random.default_rng(0), [flat.start]
    while len(points) < beliefs:
        belief = flat.start
        for _ in range(25):
            after = belief @ flat.step[:-1, :-1]  # Neither rejection nor leaving.
            mass = after.sum(axis=-1).ravel()
            pick = draw.choice(len(mass), p=mass / mass.sum())
            belief = after.reshape(len(mass), -1)[pick] / mass[pick]
            points.append(belief)
    points, vectors = np.array(points), np.zeros((1, len(flat.start)))
    for _ in range(sweeps):
        back = flat.step @ vectors.T  # [action, observation, state, vector]
        best = (points @ back).argmax(axis=-1)
        chosen = np.take_along_axis(back, best[:, :, None], axis=-1).sum(axis=1)
        options = flat.reward[..., None] + flat.discount * chosen
        action = np.einsum("bs,asb->ab", points, options).argmax(axis=0)
        vectors = np.unique(options[action, :, np.arange(len(points))], axis=0)
    return (vectors @ flat.start).max()


def best_of_all_policies(flat, belief, depth):
    """Return the best value over the next `depth` actions, by trying every one."""
    if depth == 0 or belief[:-1].sum() == 0:
        return 0.0
    return max(
        belief @ flat.reward[action]
        + flat.discount * sum(best_of_all_policies(flat, after, depth - 1) for after in afters)
        for action, afters in enumerate(belief @ flat.step)
    )


def together(model, learner, workers, at_once, seed):
    """Return the total reward from workers who act in random turn, under a learner's tutors."""
    rng, total, present = random.Random(seed), 0.0, []
    while workers or present:
        while workers and len(present) < at_once:
            skills = [rng.random() < model.p_know for _ in range(model.rules)]
            present.append((learner.start(), skills))
            workers -= 1
        tutor, skills = present[turn := rng.randrange(len(present))]
        action = tutor.next()
        if action.kind == "teach":
            skills[action.rule] |= rng.random() < model.p_learn
            total -= model.teach_cost
            tutor.record(None)
        elif action.kind == "reject" or rng.random() < model.p_leave:
            tutor.leave()
            del present[turn]
        else:
            total -= model.cost
            if action.kind == "test":
                chance = 1 - model.p_slip if skills[action.rule] else model.p_guess
                tutor.record(rng.random() < chance)
            else:
                total += float(model.accuracy(skills)) - 0.5
                tutor.record(None)
            skills[:] = [known and rng.random() >= model.p_lose for known in skills]
    return total
