import numpy as np
import pytest
from scipy.special import expit, logit

from crowdlib.allocation.orders import fill
from crowdlib.allocation.value import Outlook, label_value


@pytest.mark.parametrize(("step", "price"), [(0.1, 1e-4), (0.2, 1e-3), (0.2, 1e-5)])
def test_buying_stops_where_dynamic_programming_stops(step, price):
    z = step * np.arange(-100, 101)
    errors, up = expit(-abs(z)), expit(z) * expit(step) + expit(-z) * expit(-step)
    cost = errors.copy()
    for _ in range(10_000):
        onward = price + up[1:-1] * cost[2:] + (1 - up[1:-1]) * cost[:-2]
        cost[1:-1] = np.minimum(errors[1:-1], onward)
    bought = [point for point in z[100:] if label_value(point, step, 1.0, 0.0) > price]
    assert max(bought) == pytest.approx(z[cost < errors].max(), abs=1.01 * step)


def test_the_fewest_labels_to_a_target():
    view = Outlook(
        logit([0.5, 0.75, 0.9, 0.95, 0.99]), np.full(5, np.log(3)), np.array([2, 1, 2, 3, 0])
    )
    assert view.short_of(0.9).tolist() == [2, 1, 0, 0, 1]


def test_only_a_tried_unsettled_task_with_small_steps_is_hopeless():
    z, step, labels = np.array([[0, 0.1, 9], [0, 0.1, 2], [0, 1, 9], [3, 0.1, 9]]).T
    assert Outlook(z, step, labels).hopeless().tolist() == [True, False, False, False]


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_is_the_same_as_choosing_one_label_at_a_time(seed):
    rng = np.random.default_rng(seed)
    view = Outlook(rng.exponential(2, 30), rng.uniform(0.3, 2, 30), np.full(30, 2))
    room, pending = rng.integers(0, 5, 30), np.zeros(30, int)
    tasks, _ = fill(view, room, 40, rng)
    assert len(tasks) == 40
    for task in tasks:
        assert task == np.where(pending < room, view.values(pending), -1).argmax()
        pending[task] += 1
