import re
from graphlib import TopologicalSorter
from pathlib import Path

import crowdlib.teaching

ROOT = Path(crowdlib.teaching.__file__).parent
LAYERS = ["", "planning", "fitting", "learning"]


def imports():
    """Return, for each module of teaching, those of teaching that it imports, anywhere in it."""
    names = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
    }
    graph = {}
    for name, path in names.items():
        found = re.findall(
            r"from crowdlib\.teaching\.?([\w.]*) import (\w*)", path.read_text("utf-8")
        )
        graph[name] = {m if m in names else f"{m}.{first}".lstrip(".") for m, first in found}
    return graph


def test_a_layer_imports_only_those_before_it_and_there_is_no_circle():
    graph = imports()
    assert "pomdp" in graph["model"] and "baum_welch" in graph["learning.estimation"]
    layer = {name: LAYERS.index(name.rpartition(".")[0]) for name in graph}
    for name, imported in graph.items():
        assert all(layer[other] <= layer[name] for other in imported), name
    TopologicalSorter(graph).prepare()
