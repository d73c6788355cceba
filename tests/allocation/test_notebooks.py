"""The stored outputs show the replay notebooks with no data. Here they run on the real sets."""

from pathlib import Path

import pandas as pd
import papermill
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def run(name, tmp_path, **parameters):
    parameters |= {"output": str(tmp_path / "figures"), "budgets": [3, 6], "runs": 3}
    papermill.execute_notebook(
        NOTEBOOKS / f"{name}.ipynb", tmp_path / "run.ipynb", parameters, progress_bar=False
    )


@pytest.mark.parametrize(
    ("name", "policy"), [("32-replay", "uncertainty"), ("34-half-the-labels", "next_batch")]
)
def test_a_replay_of_real_labels_saves_its_figure(real_data, tmp_path, monkeypatch, name, policy):
    monkeypatch.setenv("CROWDLIB_DATA", str(real_data))
    run(name, tmp_path, sets=["rte", "dog"])
    curves = pd.read_csv(tmp_path / "figures" / f"{name}.csv")
    assert set(curves.set) >= {"rte", "dog"}
    means = curves[curves.labels_per_task == 3].groupby("policy").accuracy.mean()
    assert means[policy] > means["uniform"] + 0.01
    assert (tmp_path / "figures" / f"{name}.pdf").is_file()
