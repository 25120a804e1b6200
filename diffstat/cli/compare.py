"""The command compare."""

from pathlib import Path
from typing import Any

import click

import diffstat
from diffstat.cli.cluster import scheduler_option
from diffstat.cli.data import DataOptions, data_options
from diffstat.cli.output import OUTPUT, check_outputs, table_path, write_table


@click.command("compare", short_help="Which route suits these data?")
@data_options
@click.option(
    "--model",
    "routes",
    type=click.Choice(["means", "network"]),
    default="means",
    show_default=True,
    help="Compare the routes to a difference in this.",
)
@click.option(
    "--alpha",
    type=click.Choice(["cv", "theory", "ebic"]),
    default="cv",
    show_default=True,
    help="How each fit's penalty is chosen.",
)
@click.option(
    "--folds",
    "n_folds",
    type=click.IntRange(2),
    default=10,
    show_default=True,
    help="Outer folds.",
)
@click.option(
    "--seed",
    "rng",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Seeds the folds.",
)
@click.option(
    "--jobs", "n_jobs", type=click.IntRange(1), help="Threads; by default all cores."
)
@click.option(
    "--out",
    type=OUTPUT,
    callback=table_path,
    help="Write the scores at each training size to a .csv, .tsv or .json file.",
)
@scheduler_option
def command(source: DataOptions, out: Path | None, **options: Any) -> None:
    """Which route suits these data: the generative or the discriminative?

    Both are cross-validated on the same rows and folds. One is recommended only if it
    clearly beats both the other and chance.

    \b
    Examples:
      diffstat compare --example wdbc
      diffstat compare study.csv --group arm --adjust age --out curve.csv
      diffstat compare --example wdbc --model network
      diffstat compare visits.csv --group time --pairs subject
    """
    from diffstat.comparison.run import compare_on

    check_outputs([out], source.paths)
    comparison = compare_on(source.model(diffstat.DiffLogit), **options)
    if out:
        write_table(comparison.learning_curve, out)
    click.echo(comparison.summary().as_text())
