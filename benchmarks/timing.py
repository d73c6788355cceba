"""CPU time, which other work on the machine hardly disturbs."""

from time import process_time


def timed(call, *arguments, clock=process_time, **options):
    """Return the call's result and its seconds."""
    start = clock()
    return call(*arguments, **options), clock() - start


def seconds(call, *arguments, repeats=1, **options):
    """Return the least time of `repeats` calls."""
    return min(timed(call, *arguments, **options)[1] for _ in range(repeats))
