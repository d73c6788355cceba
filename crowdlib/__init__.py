"""Spend a crowd-labelling budget well: teach workers, allocate tasks, forecast accuracy."""

from crowdlib.allocation import *  # noqa: F403
from crowdlib.campaign import *  # noqa: F403
from crowdlib.labels import *  # noqa: F403
from crowdlib.replication import replicate as replicate
from crowdlib.replication import sweep as sweep
from crowdlib.report import *  # noqa: F403
from crowdlib.teaching import *  # noqa: F403
from crowdlib.theory import *  # noqa: F403
