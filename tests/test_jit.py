import os
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest

from crowdlib._jit import borrowed, kernel

KERNEL = "from crowdlib._jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "outer.py").write_text(
        KERNEL.format("from middle import middle", "outer", "middle()")
    )
    (tmp_path / "middle.py").write_text(KERNEL.format("from sizes import SIZE", "middle", "SIZE"))
    (tmp_path / "sizes.py").write_text("SIZE = 1")

    def run(before="", **settings):
        """Return the kernel's value, and whether it came from the disk."""
        code = f"{before}\nfrom outer import outer; print(outer(), len(outer.stats.cache_hits))"
        command, env = [sys.executable, "-B", "-c", code], os.environ | settings
        return subprocess.check_output(command, cwd=tmp_path, text=True, env=env).split()

    return run


def test_a_kernel_is_compiled_again_only_when_something_that_it_can_see_changes(run, tmp_path):
    assert run() == ["1", "0"]
    (tmp_path / "unrelated.py").write_text("SIZE = 5")
    assert run("import unrelated") == ["1", "1"]
    # This process holds the old constant, so it must leave nothing under the new digest.
    assert run("import crowdlib, sizes; open('sizes.py', 'w').write('SIZE = 2')") == ["1", "0"]
    assert run() == ["2", "0"]


def test_a_first_call_says_once_that_it_compiles(tmp_path):
    code = (
        "from crowdlib._jit import kernel\n"
        "def double(x): return 2 * x\n"
        "double.__module__ = 'crowdlib.example'\n"
        "double = kernel(double); double(1); double(1.0)\n"
        "import gc; assert gc.isenabled()"
    )
    env = os.environ | {"TQDM_DISABLE": ""}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("is compiling")) == (0, "", 1)


def test_borrowed_arguments_share_their_memory_and_their_stream():
    @kernel
    def fill(pair, rng):
        (values, scale), stream = borrowed((pair, rng))
        values[0] = scale * stream.random()

    values, rng = np.zeros(1), np.random.default_rng(0)
    fill(namedtuple("Pair", "values scale")(values, 3.0), rng)
    expected = np.random.default_rng(0).random(2)
    assert (values[0], rng.random()) == (3 * expected[0], expected[1])
