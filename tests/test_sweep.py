"""Checkpoints and a real cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import crowdlib as cl

SCRIPT = """
import os
import crowdlib as cl
from helper import SHIFT

class Draw:
    def __call__(self, stream):
        from late import LATE

        os.write(2, b"run")
        return stream.random() * SCALE + SHIFT + LATE + {constant}

SCALE = {scale}
with cl.sweep(checkpoints="kept"):
    print(cl.replicate(Draw(), 4, 0))
"""


def test_a_new_process_reuses_runs_only_of_the_same_code_and_parameters(tmp_path):
    def runs_made(constant=0, scale=1, shift=0, late=0):
        (tmp_path / "late.py").write_text(f"LATE = {late}")
        (tmp_path / "helper.py").write_text(f"SHIFT = {shift}")
        (tmp_path / "main.py").write_text(SCRIPT.format(constant=constant, scale=scale))
        command = [sys.executable, "-B", "main.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return done.stderr.count("run"), done.stdout

    count, numbers = runs_made()
    assert count == 4 and runs_made() == (0, numbers)
    for change in "constant", "scale", "shift", "late":
        assert runs_made(**{change: 2})[0] == 4, change


MADE, LIMIT = [], [0]


def counted(stream):
    if len(MADE) >= LIMIT[0]:
        raise KeyboardInterrupt
    MADE.append(stream.random())
    return MADE[-1]


def test_an_interrupted_sweep_resumes_and_a_damaged_file_is_redone(tmp_path):
    from joblib import parallel_config

    with parallel_config(n_jobs=1):
        with cl.sweep(checkpoints=tmp_path):
            LIMIT[0] = 6
            with pytest.raises(KeyboardInterrupt):
                cl.replicate(counted, 10, 0)
            next(tmp_path.rglob("output.pkl")).write_bytes(b"cut short")
            LIMIT[0] = 100
            resumed = cl.replicate(counted, 10, 0)
            assert len(MADE) == 6 + 4 + 1
            assert cl.replicate(counted, 10, 1) != resumed
        assert resumed == cl.replicate(counted, 10, 0)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its two worker processes."""
    from distributed import Client

    def launch(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0", f"--scheduler-file={tmp_path / 'found'}"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        launch("scheduler", "--port=0")
        workers = [launch("worker", "--no-nanny", "--nthreads=1") for _ in range(2)]
        with Client(scheduler_file=str(tmp_path / "found"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((tmp_path / "found").read_text())["address"], workers


def test_a_cluster_gives_the_same_numbers_although_a_worker_is_killed(cluster):
    address, workers = cluster
    model, victim = cl.TeachingModel(), workers[0].pid

    def experiments():
        return [
            cl.simulate_teaching(model, cl.plan(model), workers=5, runs=40),
            cl.simulate_allocation(cl.Crowd.beta(4, 2), "uncertainty", tasks=50, runs=40),
        ]

    def fatal(stream, seen=[]):  # noqa: B006
        seen.append(None)
        if os.getpid() == victim and len(seen) == 2:
            os.kill(victim, 9)
        time.sleep(0.01)
        return stream.random(), os.getpid()

    local = experiments()
    with cl.sweep(address):
        assert all(there.equals(here) for there, here in zip(experiments(), local, strict=True))
        values, processes = zip(*cl.replicate(fatal, 100, 0), strict=True)
    assert workers[0].wait(timeout=30) == -9 and set(processes) == {workers[1].pid}
    assert list(values) == cl.replicate(lambda stream: stream.random(), 100, 0)
