"""Simulated two-class crowds, and a result's real accuracy."""

import numpy as np
import pandas as pd

import crowdlib as cl


def simulate(recalls, tasks, depth, prevalence=0.5, seed=0):
    """Return a table and its truth. `recalls` has an accuracy, or one per class, by worker."""
    stream, recalls = np.random.default_rng(seed), np.array(recalls, float)
    recalls = np.broadcast_to(recalls.reshape(len(recalls), -1), (len(recalls), 2))
    truth = (stream.random((tasks, 1)) < prevalence).astype(int)
    worker = stream.random((tasks, len(recalls))).argsort(axis=1)[:, :depth]
    label = np.where(stream.random(worker.shape) < recalls[worker, truth], truth, 1 - truth)
    columns = np.arange(tasks).repeat(depth), worker.ravel(), label.ravel()
    table = pd.DataFrame(dict(zip(["task", "worker", "label"], columns, strict=True)))
    return table, pd.Series(truth.ravel())


def real_set(name, folder):
    """Return a public set's labels and its truth by task."""
    data = cl.load_dataset(name, folder)
    return data.table, data.truth.set_index("task")["label"]


def right(result, truth):
    """Say, for each task with a truth and no known answer, whether its answer is right."""
    tasks = result.labels.index[~(result.is_gold | result.is_audit)].intersection(truth.index)
    return result.labels[tasks] == truth[tasks]
