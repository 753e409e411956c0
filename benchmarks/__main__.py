import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks import suites
from benchmarks.bench import SIZES, Bench

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(SUITES))
@click.option("--size", type=click.Choice(SIZES), default="small", help="Targets are stated for large.")
@click.option("--inputs", type=click.Path(path_type=Path), help="Keep built inputs here, for the next run.")
@click.option(
    "--history",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that holds a .claude of another make, to time as well. Nothing is written there.",
)
def main(names, size, inputs, history):
    """Time deck on seeded inputs, and print the figures as a Markdown table."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = (inputs or Path(folder, "inputs")).resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        click.echo("| Suite | Measure | Figure | Target |\n|---|---|---|---|")
        for name in names or SUITES:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                bench = Bench(size, Path(scratch).resolve(), inputs, history)
                for figure in import_module(f"{suites.__name__}.{name}").run(bench):
                    bounds = {"≤": figure.at_most, "≥": figure.at_least}
                    target = " ".join(
                        f"{sign} {bound:,g}" for sign, bound in bounds.items() if bound is not None
                    )
                    value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
                    missed = " (missed)" if figure.missed else ""
                    click.echo(f"| {name} | {figure.name} | {value} {figure.unit} | {target}{missed} |")


main()
