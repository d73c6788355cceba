from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pandas as pd
import pooch
import pytest

import crowdlib as cl
from crowdlib.experiments import datasets
from crowdlib.experiments.datasets import SETS

FILES = {
    "label.csv": b"item,worker,label\n007,p,NA\n007,q,1\n",
    "truth.csv": b"item,truth\n007,1\n",
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server takes the place of the repository. Yields its folder for a tiny set."""
    folder = tmp_path / "clone" / "data" / "tiny"
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    checksums = {name[:-4]: sha256(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setitem(SETS, "tiny", {"path": "data/tiny", "credit": "invented", **checksums})
    monkeypatch.setattr(datasets, "_REPOSITORY", (".", "clone"))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CROWDLIB_DATA", raising=False)
        yield folder
        server.shutdown()


def test_a_set_is_downloaded_once_and_stays_text(served):
    data = cl.load_dataset("tiny")
    assert data.table.to_numpy().tolist() == [["007", "p", "NA"], ["007", "q", "1"]]
    assert data.truth.to_dict("list") == {"task": ["007"], "label": ["1"]}
    (served / "label.csv").unlink()
    assert cl.load_dataset("tiny").table.equals(data.table)


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    (served / "label.csv").write_text("item,worker,label\n")
    with pytest.raises(cl.DownloadError, match="wrong checksum"):
        cl.load_dataset("tiny")
    assert not list((tmp_path / "cache" / "tiny").iterdir())


def test_a_damaged_cache_is_replaced(served, tmp_path):
    cl.load_dataset("tiny")
    (tmp_path / "cache" / "tiny" / "label.csv").write_text("item")
    assert len(cl.load_dataset("tiny").table) == 2


def test_a_failed_download_says_what_to_do(served):
    (served / "truth.csv").unlink()
    with pytest.raises(cl.DownloadError, match="CROWDLIB_DATA"):
        cl.load_dataset("tiny")


def test_downloading_can_be_ruled_out(served, tmp_path):
    with pytest.raises(cl.DownloadError, match="CROWDLIB_DATA"):
        cl.load_dataset("tiny", download=False)
    assert not (tmp_path / "cache").exists()


def test_a_named_folder_is_checked_and_never_falls_back_on_the_network(
    served, tmp_path, monkeypatch
):
    assert len(cl.load_dataset("tiny", tmp_path / "clone").table) == 2
    monkeypatch.setenv("CROWDLIB_DATA", str(served.parent))
    assert len(cl.load_dataset("tiny").table) == 2
    with pytest.raises(FileNotFoundError, match=r"tiny/label\.csv"):
        cl.load_dataset("tiny", tmp_path / "elsewhere")
    (served / "truth.csv").write_text("item,truth\n007,0\n")
    with pytest.raises(ValueError, match="SHA-256"):
        cl.load_dataset("tiny")
    assert not (tmp_path / "cache").exists()


def test_an_unknown_name_lists_the_sets(served):
    with pytest.raises(ValueError, match="bluebird"):
        cl.load_dataset("bird")


def test_every_real_set_matches_its_checksum(real_data):
    sizes = pd.Series({name: len(cl.load_dataset(name, real_data).table) for name in SETS})
    assert (len(sizes), sizes["rte"], sizes["fact"]) == (12, 8000, 216_725)
