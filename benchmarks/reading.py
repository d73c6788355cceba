"""Time `read_labels` and the whole report on simulated exports, beside `pandas.read_csv`.

pandas only splits the cells, so it is a floor and not a peer. The last line is a small export
through the `crowdlib report` command, with Python's start and the imports.

python -m benchmarks.reading [ROWS]
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import crowdlib as cl
from benchmarks.timing import seconds


def exports(rows):
    """Yield a name, a separator and the columns of each format: five labels a task."""
    rng = np.random.default_rng(0)
    row = pd.Series(np.arange(rows))
    accuracies = rng.beta(7, 3, 5000)
    votes = cl.simulate_labels(accuracies, tasks=rows // 5, classes=3, hard=0.2).table
    task, record = "t" + (row // 5).astype(str), "a" + row.astype(str)
    worker = "w" + votes.worker.astype(str)
    label = votes.label.map(dict(enumerate(["box", "bag", "tube"])))
    text = "A parcel, seen from above, with the number " + task
    gold = label.groupby(task).transform("first").where(row // 5 % 20 == 0, "")
    moments = pd.date_range("2024-03-01", periods=rows // 10 + 1, freq="7s")

    def times(layout):
        return moments.strftime(layout)[row // 10]

    yield "long table", ",", {"task": task, "worker": worker, "label": label}
    raters = {f"rater_{i}": label[i::5].array for i in range(5)}
    yield "wide table", ",", {"item": task[::5].array, **raters}
    yield "Mechanical Turk", ",", {
        "HITId": task, "Title": "Sort parcels", "Reward": "$0.05", "AssignmentId": record,
        "WorkerId": worker, "AssignmentStatus": np.where(row % 50, "Approved", "Rejected"),
        "SubmitTime": times("%a %b %d %H:%M:%S PST %Y"), "WorkTimeInSeconds": row % 90,
        "Input.text": text, "Answer.comment": "{}", "Answer.kind": label,
    }  # fmt: skip
    yield "Toloka", "\t", {
        "INPUT:text": text, "OUTPUT:kind": label, "GOLDEN:kind": gold, "HINT:text": "",
        "ASSIGNMENT:assignment_id": record, "ASSIGNMENT:worker_id": worker,
        "ASSIGNMENT:status": "APPROVED", "ASSIGNMENT:started": times("%Y-%m-%dT%H:%M:%S"),
    }  # fmt: skip
    yield "Appen", ",", {
        "_unit_id": task, "_created_at": times("%m/%d/%Y %H:%M:%S"), "_golden": gold != "",
        "_id": record, "_tainted": row % 50 == 0, "_worker_id": worker, "kind": label,
        "kind_gold": gold, "text": text,
    }  # fmt: skip
    yield "Label Studio CSV", ",", {
        "annotation_id": row, "annotator": worker, "created_at": times("%Y-%m-%dT%H:%M:%SZ"),
        "id": task, "kind": label, "lead_time": 4.5, "text": text,
    }  # fmt: skip
    answers = {name: json.dumps([{"task": "T0", "value": name}]) for name in label.unique()}
    yield "Zooniverse", ",", {
        "classification_id": row, "user_name": worker, "workflow_id": 5,
        "created_at": times("%Y-%m-%d %H:%M:%S UTC"), "metadata": '{"session":"' + record + '"}',
        "annotations": label.map(answers), "subject_ids": task,
        "subject_data": '{"' + task + '":{"retired":null,"file":"' + task + '.png"}}',
    }  # fmt: skip


def main(rows=1_000_000):
    print(f"{rows:,} labels; CPU seconds")
    print(f"{'format':18}{'MB':>5}{'read_csv':>10}{'read_labels':>13}{'report':>8}{'page kB':>9}")
    with TemporaryDirectory() as folder:
        path, small, output = (Path(folder, name) for name in ("export.csv", "small.csv", "report"))
        pd.DataFrame(next(exports(5000))[2]).to_csv(small, index=False)
        cl.write_report(small, output)  # Loads the kernels.
        for name, separator, columns in exports(rows):
            pd.DataFrame(columns).to_csv(path, sep=separator, index=False)
            floor = seconds(pd.read_csv, path, sep=separator, dtype=str, keep_default_na=False)
            reading, report = seconds(cl.read_labels, path), seconds(cl.write_report, path, output)
            size, page = path.stat().st_size / 1e6, (output / "report.html").stat().st_size / 1e3
            print(f"{name:18}{size:5.0f}{floor:10.2f}{reading:13.2f}{report:8.2f}{page:9.0f}")
        command = [sys.executable, "-m", "crowdlib", "report", small, "--output", output]
        before = os.times()
        subprocess.run(command, check=True, capture_output=True)
        spent = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"crowdlib report on 5,000 labels: {spent:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
