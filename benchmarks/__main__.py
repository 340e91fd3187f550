"""Run the benchmarks and print one table. Exits 1 if a target is missed."""

import sys
import tempfile
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import (
    class_grading,
    commands,
    existing_tests,
    features,
    growth,
    large_arrays,
    manual_grading,
    notebooks,
    programs,
    released,
)
from benchmarks.context import BenchmarkContext

GROUPS = {
    "class": class_grading.measure_class,
    "peers": class_grading.compare_with_peers,
    "canvas": class_grading.measure_canvas_download,
    "scale": class_grading.measure_scaling,
    "commands": commands.measure_commands,
    "large": large_arrays.measure_large_arrays,
    "released": released.compare_with_release,
    "notebooks": notebooks.measure_notebooks,
    "pytest": existing_tests.measure_existing_tests,
    "programs": programs.measure_programs,
    "features": features.measure_features,
    "growth": growth.measure_growth,
    "manual": manual_grading.measure_manual_grading,
}


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
def main(groups: tuple[str, ...]) -> None:
    table, has_missed_target = (
        Table("Benchmark", "Measured", "Ratio", "Target", "Met", box=box.MARKDOWN),
        False,
    )
    with tempfile.TemporaryDirectory() as directory:
        context = BenchmarkContext(Path(directory))
        for group in groups or GROUPS:
            for *cells, is_target_met in GROUPS[group](context):
                click.echo(f"{cells[0]}: {cells[1]}", err=True)
                table.add_row(*cells, {True: "yes", False: "NO", None: ""}[is_target_met])
                has_missed_target |= is_target_met is False
    Console(width=170).print(table)
    sys.exit(has_missed_target)


main()
