"""A tournament tree: the task with the least key, in logarithmic time.

For n tasks it is an array of 2n keys, whose second half are the tasks'. Node k holds the least of
nodes 2k and 2k + 1, and the root is node 1. An infinite key marks a task that is out.
"""

import math

from crowdlib._jit import kernel
from crowdlib._types import Floats


@kernel
def build(tree: Floats) -> None:
    """Fill the first half from the second."""
    for node in range(len(tree) // 2 - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])


@kernel
def put(tree: Floats, task: int, key: float) -> None:
    """Change one task's key."""
    node = len(tree) // 2 + task
    while node:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1


@kernel
def pop(tree: Floats) -> int:
    """Take out the task with the least key."""
    node, tasks = 1, len(tree) // 2
    while node < tasks:
        node = 2 * node + (tree[2 * node + 1] < tree[2 * node])
    put(tree, node - tasks, math.inf)
    return node - tasks
