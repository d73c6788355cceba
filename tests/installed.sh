#!/usr/bin/env bash
# Try the package as a user gets it: from a wheel, in a new environment, away from the checkout.
# Usage: tests/installed.sh [PYTHON] [REQUIREMENT]. By default it builds this checkout's wheel.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME="$work/cache" PIP_CACHE_DIR="${PIP_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pip}"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE CROWDLIB_DATA

"${1:-python3}" -m venv env
[ -n "${2:-}" ] || env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
package=${2:-file://$(echo "$work"/dist/*.whl)}
install() { env/bin/pip install --quiet --no-compile "$1 @ $package"; }

install crowdlib
chmod -R a-w env/lib/*/site-packages/crowdlib
env/bin/python - <<'PYTHON'
import sys
from importlib.util import find_spec

import crowdlib as cl

assert cl.__file__.startswith(sys.prefix), cl.__file__
assert not any(map(find_spec, ["IPython", "dask", "jupyter_core", "papermill"]))
assert abs(cl.uniform_accuracy(cl.Crowd.homogeneous(0.8), 3) - 0.896) < 1e-9
cl.simulate_labels([0.9, 0.8, 0.7], tasks=50, labels_per_task=3).table.to_csv("export.csv")
assert len(cl.read_labels("export.csv").table) == 150

from crowdlib.plotting import full_size

assert len(full_size("31-budget"))
PYTHON

chmod -R u+w env/lib/*/site-packages/crowdlib
install "crowdlib[notebooks]"
chmod -R a-w env/lib/*/site-packages/crowdlib
export PATH="$work/env/bin:$PATH" JUPYTER_PREFER_ENV_PATH=1
crowdlib notebooks copy
cd copy
papermill --log-level ERROR --no-progress-bar 21-*.ipynb done.ipynb -f full/21-*.yaml -p output figures
papermill --log-level ERROR --no-progress-bar 51-*.ipynb done.ipynb -p labels ../export.csv -p output report
ls figures/21-*.pdf report/*.html
