"""What every notebook does: check its parameters, show and save figures, offer sliders."""

import ast
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from crowdlib._files import replacing
from crowdlib._types import PathName
from crowdlib.plotting.style import use_style


def start(cells: Sequence[str]) -> None:
    """Set the style, and refuse a papermill parameter that the notebook does not have.

    A notebook calls `start(In)` in its imports cell. papermill only warns of an unknown
    parameter, and would go on to compute the defaults under the wrong name.
    """
    use_style()
    injected = [cell for cell in cells if cell.startswith("# Parameters\n")]
    if not injected:
        return
    known = _assigned(next(cell for cell in cells if cell))
    for name in _assigned(injected[-1]):
        if name not in known:
            hints = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise ValueError(
                f"This notebook has no parameter {name}.{hints} It has {', '.join(known)}."
            )


def show(
    figure: Figure, name: str = "", data: pd.DataFrame | None = None, output: PathName | None = None
) -> None:
    """Display a figure. Given an `output` folder, also save it as PNG and PDF, with `data` as CSV.

    The files carry no date or version, so the same numbers give the same bytes.
    """
    from IPython.display import display

    display({"image/png": _png(figure), "text/plain": f"<figure {name}>"}, raw=True)
    if not output:
        return
    if data is None or not name:
        raise ValueError("A figure is saved with its name and the data behind it")
    with replacing(Path(output, f"{name}.png")) as draft:
        figure.savefig(draft, format="png", dpi=200, metadata={"Software": None})
    with replacing(Path(output, f"{name}.pdf")) as draft:
        blank = dict.fromkeys(["CreationDate", "Creator", "Producer"])
        figure.savefig(draft, format="pdf", metadata=blank)
    save_table(data, name, output)


def save_table(data: pd.DataFrame, name: str, output: PathName | None) -> None:
    """Write `data` to `name`.csv, to seven significant digits, if there is an `output` folder."""
    if output:
        with replacing(Path(output, f"{name}.csv")) as draft:
            data.to_csv(draft, index=False, float_format="%.7g", lineterminator="\n")


def print_table(data: pd.DataFrame, digits: int = 3) -> None:
    """Print every row and column, rounded, so that nbval checks them all."""
    print(data.to_string(index=False, float_format=lambda value: f"{value:z.{digits}f}"))


def explore(draw: Callable[..., Figure], **sliders: tuple[float, float, float, float]) -> None:
    """Display `draw(**values)` under sliders, each given as (value, low, high, step).

    The first drawing happens outside any callback, so an error in it stops the notebook.
    """
    import ipywidgets
    from IPython.display import display

    controls = {}
    for name, (value, low, high, step) in sliders.items():
        whole = all(isinstance(setting, int) for setting in sliders[name])
        controls[name] = (ipywidgets.IntSlider if whole else ipywidgets.FloatSlider)(
            value=value,
            min=low,
            max=high,
            step=step,
            description=name,
            continuous_update=False,
            readout_format="d" if whole else ".3g",
            style={"description_width": "9em"},
            layout={"width": "30em"},
        )

    def picture() -> bytes:
        return _png(draw(**{name: control.value for name, control in controls.items()}))

    image, message = ipywidgets.Image(value=picture(), format="png"), ipywidgets.Label()

    def update(_change: Any) -> None:
        try:
            image.value, message.value = picture(), ""
        except ValueError as error:  # Jupyter would hide it in a log and keep the old picture.
            message.value = str(error)

    for control in controls.values():
        control.observe(update, "value")
    box = ipywidgets.VBox([*controls.values(), message, ipywidgets.Box([image])])
    text = f"Run this cell in JupyterLab for sliders over {', '.join(sliders)}."
    display(box._repr_mimebundle_() | {"text/plain": text}, raw=True)


def embed(page: str) -> None:
    """Display a whole HTML page in a frame, as a widget, which nbval does not compare."""
    import ipywidgets
    from IPython.display import display

    style = "width: 100%; height: 42em; border: 1px solid #ccc"
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)  # Links stay inside.
    frame = ipywidgets.HTML(f'<iframe sandbox srcdoc="{escape(page)}" style="{style}"></iframe>')
    text = "Run this cell in JupyterLab to see the page."
    display(frame._repr_mimebundle_() | {"text/plain": text}, raw=True)


def _assigned(cell: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def _png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()
