import numpy as np
import pandas as pd
import pytest

from crowdlib import simulate_labels


@pytest.fixture(scope="session")
def crowd():
    """A simulated long table and its truth. w0 guesses, w1 inverts, and w2 always says no."""
    skills = [[0.5, 0.5], [0.1, 0.1], [1, 0], *[[0.85, 0.85]] * 7]
    data = simulate_labels(skills, tasks=300, labels_per_task=5, hard=0.2)

    def named(table):
        return table.assign(
            task="t" + table.task.astype(str), label=np.where(table.label, "yes", "no")
        )

    table = named(data.table).assign(worker="w" + data.table.worker.astype(str))
    return table, pd.DataFrame(named(data.truth))
