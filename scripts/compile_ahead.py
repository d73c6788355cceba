"""Compile crowdlib's kernels before their first use, by running each public name's example."""

import doctest
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO

import crowdlib


def run_examples(names):
    for name in names:
        examples = doctest.DocTestParser().get_examples(getattr(crowdlib, name).__doc__)
        runnable = [one for one in examples if not (one.exc_msg or one.options.get(doctest.SKIP))]
        with redirect_stdout(StringIO()):
            exec("".join(one.source for one in runnable), {})
    if "Learner" in names:  # No example hires enough workers to reach all of its kernels.
        for exploration in "hopeful", "epsilon-greedy":
            learner = crowdlib.Learner(exploration=exploration)
            crowdlib.simulate_teaching(crowdlib.TeachingModel(), learner, workers=10, runs=1)


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    # The two subjects share no kernel, so each has a process. The rest mostly reuse theirs.
    homes = {name: getattr(crowdlib, name).__module__.split(".")[1] for name in crowdlib.__all__}
    teaching = [name for name, home in homes.items() if home == "teaching"]
    labels = [name for name, home in homes.items() if home in ("labels", "allocation")]
    others = [name for name in homes if name not in teaching + labels]
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(run_examples, [teaching, labels + others[::-1]]))
