"""Settings for the tests, the docstring examples and the notebooks alike."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent

os.environ["TQDM_DISABLE"] = "1"  # A progress bar is output that nbval would compare.
for setting in "DATA", "SCHEDULER", "CHECKPOINTS":  # The stored outputs are made without these.
    os.environ.pop(f"CROWDLIB_{setting}", None)
os.environ["PYTHONPATH"] = str(ROOT)  # Notebook kernels test this checkout.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the real sets, in `labels/` and `teaching/`."""
    folder = Path(os.environ.get("CROWDLIB_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data: set CROWDLIB_TEST_DATA to its folder")
    return folder
