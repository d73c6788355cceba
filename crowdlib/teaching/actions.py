"""What a requester can do with a worker, and the codes by which kernels know it."""

from dataclasses import dataclass
from typing import cast

import numpy as np

KINDS = ("work", "test", "teach", "reject")
WORK, TEST, TEACH, REJECT = range(4)

# An event is a row of (kind, rule, correct), with NONE where a field does not apply. LEAVE
# records that the worker left when offered work or a test. A log names the kinds as in ACTIONS.
LEAVE, ACTIONS = 4, (*KINDS, "leave")
NONE = -1
UNTESTED = cast(int, np.int64(NONE))  # As a literal, numba would compile the callee a second time.


@dataclass(frozen=True)
class Action:
    """One step with a worker.

    Attributes
    ----------
    kind
        "work", "test", "teach" or "reject".
    rule
        The index of the rule to test or teach, else None.

    Examples
    --------
    >>> import crowdlib as cl
    >>> print(cl.Action("test", 1))
    test rule 1
    """

    kind: str
    rule: int | None = None

    def __str__(self) -> str:
        return self.kind if self.rule is None else f"{self.kind} rule {self.rule}"

    @classmethod
    def of(cls, kind: int, rule: int) -> "Action":
        """Return the action that has these codes."""
        return cls(KINDS[kind], None if rule == NONE else int(rule))
