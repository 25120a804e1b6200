"""The command compare."""

from pathlib import Path
from typing import Any

import click

from diffstat.cli.data import DataOptions, data_options
from diffstat.cli.output import check_outputs, table_option, write_table
from diffstat.cli.resampling import jobs_option, scheduler_option, seed_option


@click.command("compare", short_help="Which route suits these data?")
@data_options
@click.option(
    "--model",
    "routes",
    type=click.Choice(["means", "network"]),
    default="means",
    help="Compare the routes to a difference in this.",
)
@click.option(
    "--alpha",
    type=click.Choice(["cv", "theory", "ebic"]),
    default="cv",
    help="How each fit's penalty is chosen.",
)
@click.option(
    "--folds", "n_folds", type=click.IntRange(2), default=10, help="Outer folds."
)
@seed_option
@jobs_option
@table_option("--out", "the scores at each training size")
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
    comparison = compare_on(source.model("logit"), **options)
    if out:
        write_table(comparison.learning_curve, out)
    click.echo(comparison.summary().as_text())
