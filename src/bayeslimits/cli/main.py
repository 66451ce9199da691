"""The ``bayeslimits`` command: finds the subcommand and turns failures into one line."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from bayeslimits.results import AccuracyError

COMMANDS = ("plan", "curve", "phase", "figures", "interpolate", "fit", "compare")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one subcommand; each lives in the module of its own name and is imported only when used."""
    app = App(
        name="bayeslimits",
        help="How many samples a sparse problem needs, and estimators that reach that limit.",
        result_action="return_value",
    )
    for command in COMMANDS:
        app.command(f"bayeslimits.cli.{command}:{command}", name=command)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (CycloptsError, ValueError, AccuracyError, OSError, MemoryError) as error:
        sys.exit(f"bayeslimits: {' '.join(str(error).split())}")
    except KeyboardInterrupt:
        sys.exit(130)
