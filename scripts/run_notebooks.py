"""Run notebooks through papermill, for the Makefile: FOLDER JOBS NOTEBOOK... -- PAPERMILL'S OPTIONS

Each executed copy goes to FOLDER, and appears only if its notebook succeeds. One process serves
many notebooks, since importing papermill takes as long as running a small one.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial, partialmethod
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from jupyter_client import AsyncKernelManager, KernelManager
from papermill import PapermillExecutionError
from papermill.cli import papermill

QUIET = ["--log-level=ERROR", "--no-progress-bar", "--no-request-save-on-cell-execute"]


def run(folder, options, notebook):
    """Return whether the notebook ran to its end."""
    print(f"Running {notebook}\n", end="", flush=True)  # One write, since others print too.
    done = Path(folder, Path(notebook).name)
    draft = done.with_suffix(".running.ipynb")
    done.parent.mkdir(parents=True, exist_ok=True)
    done.unlink(missing_ok=True)
    # Socket files open no port. Each kernel needs its own, and papermill has no option for that.
    sockets = str(Path(gettempdir(), f"kernel-{uuid4().hex}"))
    AsyncKernelManager.__init__ = partialmethod(KernelManager.__init__, transport="ipc", ip=sockets)
    try:
        # Naming /dev/stderr instead of "-" would reopen a log file, and so empty it.
        with redirect_stdout(sys.stderr):
            arguments = [notebook, str(draft), *QUIET, "--stderr-file=-", *options]
            papermill.main(arguments, standalone_mode=False)
    except PapermillExecutionError as error:
        print(f"{notebook}, cell {error.exec_count}:", *error.traceback, file=sys.stderr)
        return False
    draft.replace(done)
    return True


if __name__ == "__main__":
    split = sys.argv.index("--")
    folder, jobs, *notebooks = sys.argv[1:split]
    with ProcessPoolExecutor(min(int(jobs), len(notebooks) or 1)) as pool:
        succeeded = list(pool.map(partial(run, folder, sys.argv[split + 1 :]), notebooks))
    sys.exit(not all(succeeded))
