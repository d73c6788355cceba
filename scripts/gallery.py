"""Write figures/README.md from the captions that `show` stores in each PNG."""

import json
import re
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[1]
FIGURES = ROOT / "figures"
PAPERS = {
    "Bragg": "Bragg, Mausam and Weld (2015), *Learning on the Job*",
    "Manino": "Manino, Tran-Thanh and Jennings (2016), *Efficiency of active learning*",
}
OPENING = """# Figures

`make figures` builds these at full size and writes this page. The papers' figures come first,
rebuilt under their own numbers. [The errata](../docs/errata.md) say where they differ."""


def caption(path):
    with Image.open(path) as image:
        return image.info.get("Description", "")


def entry(path, text):
    notebook = next(ROOT.glob(f"notebooks/{path.name[:2]}-*.ipynb"))
    links = f"[Notebook {path.name[:2]}](../notebooks/{notebook.name}), [data]({path.stem}.csv)"
    if path.suffix == ".csv":
        return f"A table, {path.stem[3:].replace('-', ' ')}: {links}"
    return f"![{path.stem}]({path.name})\n\n{text} {links}, [PDF]({path.stem}.pdf)".strip()


def gallery():
    """Return the page."""
    papers, others = {author: [] for author in PAPERS}, {}
    for table in sorted(FIGURES.glob("*.csv")):
        image = table.with_suffix(".png")
        path, text = (image, caption(image)) if image.exists() else (table, "")
        if match := re.match(rf"({'|'.join(PAPERS)})\D*Figure (\d+)\W*(.*)", text, re.DOTALL):
            papers[match[1]].append((int(match[2]), entry(path, match[3])))
        else:
            others.setdefault(path.name[:2], []).append(entry(path, text))
    parts = [OPENING]
    for author, found in papers.items():
        parts.append(f"## {PAPERS[author]}")
        parts += [f"### Figure {number}\n\n{text}" for number, text in sorted(found)]
    parts.append("## Beyond the papers' figures")
    for number, entries in others.items():
        notebook = next(ROOT.glob(f"notebooks/{number}-*.ipynb")).read_text(encoding="utf-8")
        parts += ["##" + json.loads(notebook)["cells"][0]["source"][0].strip(), *entries]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (FIGURES / "README.md").write_text(gallery(), encoding="utf-8", newline="\n")
