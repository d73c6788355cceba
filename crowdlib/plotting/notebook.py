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
from PIL import Image

from crowdlib._files import replacing
from crowdlib._types import PathName
from crowdlib.plotting.style import PRINT_DPI, SCREEN_DPI, use_style

# A wheel holds the figures inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
FIGURES = _PACKAGE / "figures" if (_PACKAGE / "figures").is_dir() else _PACKAGE.parent / "figures"


def start(cells: Sequence[str]) -> None:
    """Set the style, show bad input as one line, and refuse an unknown papermill parameter.

    A notebook calls `start(In)` in its imports cell. From then on a ValueError, TypeError or
    OSError shows only its message, and `%tb` gives its traceback. papermill only warns of an
    unknown parameter, and would go on to compute the defaults under the wrong name.
    """
    from IPython.core.getipython import get_ipython

    use_style()
    if shell := get_ipython():
        shell.set_custom_exc((ValueError, TypeError, OSError), _one_line)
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


def say(text: str) -> None:
    """Display a computed sentence as Markdown, which nbval checks. Dollar signs stay text."""
    _display({"text/markdown": text.replace("$", r"\$"), "text/plain": text})


def show(
    figure: Figure,
    name: str = "",
    data: pd.DataFrame | None = None,
    output: PathName | None = None,
    *,
    caption: str = "",
) -> None:
    """Display a figure. Given an `output` folder, also save it as PNG and PDF, with `data` as CSV.

    The PNG carries the `caption` for the gallery, where one that starts like "Manino et al.,
    Figure 4" is listed among that paper's figures. The files carry no date or version, so the
    same numbers give the same bytes.
    """
    _display({"image/png": _png(figure), "text/plain": f"<figure {name}>"})
    if not output:
        return
    if data is None or not name:
        raise ValueError("A figure is saved with its name and the data behind it")
    png, pdf = Path(output, f"{name}.png"), Path(output, f"{name}.pdf")
    picture = _png(figure, PRINT_DPI, caption)
    # A PDF records digits that no pixel shows and that vary by machine, so it follows the PNG.
    if not (pdf.exists() and png.exists() and png.read_bytes() == picture):
        with replacing(pdf) as draft:
            blank = dict.fromkeys(["CreationDate", "Creator", "Producer"])
            figure.savefig(draft, format="pdf", metadata=blank)
        with replacing(png) as draft:
            draft.write_bytes(picture)
    save_table(data, name, output)


def full_size(name: str) -> pd.DataFrame | None:
    """Return the table that `make figures` saved under `name`, or None if there is none."""
    path = FIGURES / f"{name}.csv"
    return pd.read_csv(path) if path.is_file() else None


def show_full_size(name: str) -> None:
    """Display the figure that `make figures` saved under `name`."""
    path, buffer = FIGURES / f"{name}.png", BytesIO()
    if not path.is_file():
        say(f"The full-size figure {name} is not here. `make figures` builds it.")
        return
    with Image.open(path) as image:
        image.thumbnail((image.width * SCREEN_DPI / PRINT_DPI, image.height))
        image.save(buffer, format="png")
    _display({"image/png": buffer.getvalue(), "text/plain": f"<full-size figure {name}>"})


def save_table(data: pd.DataFrame, name: str, output: PathName | None) -> None:
    """Write `data` to `name`.csv, to five significant digits, if there is an `output` folder."""
    if output:
        with replacing(Path(output, f"{name}.csv")) as draft:
            data.to_csv(draft, index=False, float_format=_five_digits, lineterminator="\n")


def print_table(data: pd.DataFrame, digits: int = 3) -> None:
    """Print every row and column, rounded, so that nbval checks them all."""
    print(data.to_string(index=False, float_format=lambda value: f"{_steady(value):z.{digits}f}"))


def explore(draw: Callable[..., Figure], **sliders: tuple[float, float, float, float]) -> None:
    """Display `draw(**values)` under sliders, each given as (value, low, high, step).

    A slider's range widens to hold its first value. The first drawing happens outside any
    callback, so an error in it stops the notebook.
    """
    import ipywidgets

    controls = {}
    for name, (value, low, high, step) in sliders.items():
        whole = all(isinstance(setting, int) for setting in sliders[name])
        controls[name] = (ipywidgets.IntSlider if whole else ipywidgets.FloatSlider)(
            value=value,
            min=min(low, value),
            max=max(high, value),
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
        image.layout.visibility = "hidden" if message.value else "visible"

    for control in controls.values():
        control.observe(update, "value")
    box = ipywidgets.VBox([*controls.values(), message, ipywidgets.Box([image])])
    text = f"Run this cell in JupyterLab for sliders over {', '.join(sliders)}."
    _display(box._repr_mimebundle_() | {"text/plain": text})


def embed(page: str) -> None:
    """Display a whole HTML page in a frame, as a widget, which nbval does not compare."""
    import ipywidgets

    allowed = 'sandbox="allow-popups allow-popups-to-escape-sandbox"'  # Links, but no scripts.
    style = "width: 100%; height: 42em; border: 1px solid #ccc"
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)  # Links stay inside.
    frame = ipywidgets.HTML(f'<iframe {allowed} srcdoc="{escape(page)}" style="{style}"></iframe>')
    text = "Run this cell in JupyterLab to see the page."
    _display(frame._repr_mimebundle_() | {"text/plain": text})


def _steady(value: float) -> float:
    """Drop the last digits, which vary with the processor and the order of a sum.

    Rounding once is not enough: a mean such as 0.9825 lies exactly between two printed values.
    """
    return float(f"{round(value, 12):.9g}")


def _five_digits(value: Any) -> str:
    return f"{float(f'{_steady(value):.5g}'):z.15g}"


def _one_line(shell: Any, kind: type, error: Any, traceback: Any, tb_offset: Any = None) -> None:
    error._render_traceback_ = lambda: [f"{kind.__name__}: {error}"]  # IPython's documented hook
    shell.showtraceback((kind, error, traceback))
    del error._render_traceback_


def _display(bundle: dict[str, Any]) -> None:
    from IPython.display import display

    display(bundle, raw=True)


def _assigned(cell: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def _png(figure: Figure, dpi: int = SCREEN_DPI, caption: str = "") -> bytes:
    buffer = BytesIO()
    described = {"Software": None, "Description": caption}
    figure.savefig(buffer, format="png", dpi=dpi, metadata=described)
    return buffer.getvalue()
