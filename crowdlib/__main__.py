"""The `crowdlib` command."""

import argparse
import platform
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from crowdlib.report import command as report


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="crowdlib", description="Spend a labelling budget well.")
    commands = parser.add_subparsers(dest="command", required=True)
    copy = commands.add_parser("notebooks", help="copy the notebooks out, overwriting nothing")
    copy.add_argument("folder", type=Path)
    commands.add_parser("versions", help="list the installed packages, as pip can install them")
    report.add_arguments(commands.add_parser("report", help="write the report on an export"), False)
    live = commands.add_parser("label-studio", help="report on a live project, and reopen tasks")
    report.add_arguments(live, True)
    given = parser.parse_args(arguments)
    if given.command in ("report", "label-studio"):
        report.run(given)
        return
    if given.command == "versions":
        found = {f"{one.name.lower()}=={one.version}" for one in distributions()}
        others = sorted(line for line in found if not line.startswith(("crowdlib=", "pip=")))
        print(f"# Python {platform.python_version()} on {platform.system()}", *others, sep="\n")
        return
    try:
        copied, kept = _copy_notebooks(given.folder)
    except OSError as error:
        parser.exit(1, f"crowdlib: cannot write to {given.folder}: {error.strerror}\n")
    print(f"Copied {len(copied)} files to {given.folder}. Start with 00-start.ipynb.")
    if kept:
        print(f"Left as they were, because they exist: {', '.join(kept)}")


def _copy_notebooks(folder: Path) -> tuple[list[str], list[str]]:
    """Return the names of the files that were copied, and of those that were there already."""
    package = Path(__file__).parent
    source = package / "notebooks"  # In a wheel. A checkout has them beside the package.
    source = source if source.is_dir() else package.parent / "notebooks"
    copied, kept = [], []
    (folder / "full").mkdir(parents=True, exist_ok=True)
    for path in sorted([*source.glob("*.ipynb"), *source.glob("full/*.yaml")]):
        name = path.relative_to(source).as_posix()
        try:
            with (folder / name).open("xb") as copy:
                copy.write(path.read_bytes())
            copied.append(name)
        except FileExistsError:
            kept.append(name)
    return copied, kept


if __name__ == "__main__":
    main()
