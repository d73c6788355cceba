"""The paper's section 4 in plain Python: slow, and easy to check against the text."""

import math


def sweep(by_worker, z, prior):
    """Eq. 3 for every worker, then Eq. 2 for every task. Returns the new log-odds."""
    new = [0.0] * len(z)
    for labels in by_worker:
        agreed = sum(1 / (1 + math.exp(-vote * z[task])) for task, vote in labels)
        p = (agreed + prior[0]) / (len(labels) + sum(prior))
        for task, vote in labels:
            new[task] += vote * math.log(p / (1 - p))
    return new


def plain_run(prior, policy, tasks, labels_per_task, per_worker, rng):
    """Return the accuracy of one project with a Beta crowd."""
    truth = [1 if rng.random() < 0.5 else -1 for _ in range(tasks)]
    ties, counts, z, by_worker = rng.random(tasks).tolist(), [0] * tasks, [0.0] * tasks, []
    for _ in range(tasks * labels_per_task // per_worker):
        p, seen = rng.beta(*prior), set()
        by_worker.append([])
        for _ in range(per_worker):
            keys = counts if policy == "uniform" else [round(abs(value), 9) for value in z]
            task = min(set(range(tasks)) - seen, key=lambda i: (keys[i], ties[i]))
            vote = truth[task] if rng.random() < p else -truth[task]
            by_worker[-1].append((task, vote))
            seen.add(task)
            counts[task] += 1
            ties[task] = rng.random()
            if policy != "uniform":
                z[task] += vote * math.log(prior[0] / prior[1])
                z = sweep(by_worker, z, prior)

    z = [0.0] * tasks
    for labels in by_worker:
        for task, vote in labels:
            z[task] += vote * math.log(prior[0] / prior[1])
    for _ in range(1000):
        z, old = sweep(by_worker, z, prior), z
        if max(abs(a - b) for a, b in zip(z, old, strict=True)) < 1e-3:
            break
    margins = [a * b for a, b in zip(z, truth, strict=True)]
    return sum(0.5 if abs(margin) < 1e-9 else margin > 0 for margin in margins) / tasks
