"""The commands network, means and logit."""

from pathlib import Path
from typing import Any

import click

import diffstat
from diffstat.cli.data import Source, data_options
from diffstat.cli.output import (
    OUTPUT,
    check_outputs,
    table_path,
    table_text,
    write_table,
)

_HELP = """{question}

DATA is one table, one table per group, or a table with variables in rows. Every column
with no other role is a variable. The default is a test of every difference; --alpha or
--method gives the sparse estimate instead, without p-values.

\b
Examples:
  diffstat {name} --example wdbc
  diffstat {name} study.csv --group arm --adjust age,site --out table.csv
  diffstat {name} controls.csv patients.csv --fdr 0.1
  diffstat {name} counts.tsv --samples sheet.csv --group type --levels wt,ko
"""

_OPTIONS = [
    click.Option(
        ["--fdr"],
        type=click.FloatRange(0, 1, True, True),
        help="The false discovery rate.  [default: 0.05]",
    ),
    click.Option(
        ["--permutations", "n_permutations"],
        type=click.IntRange(1),
        help="Shuffles; by default enough for the rate.",
    ),
    click.Option(
        ["--alpha"], metavar="A", help="The penalty: a number, theory, cv or ebic."
    ),
    click.Option(
        ["--method"], metavar="NAME", help="The solver of the sparse estimate."
    ),
    click.Option(
        ["--seed", "rng"],
        type=click.IntRange(0),
        default=0,
        show_default=True,
        help="Seeds shuffles and folds.",
    ),
    click.Option(
        ["--jobs", "n_jobs"],
        type=click.IntRange(1),
        help="Threads; by default all cores.",
    ),
    click.Option(
        ["--format", "style"],
        type=click.Choice(["text", "csv", "json"]),
        default="text",
        help="Print the summary, or the whole table.",
    ),
    click.Option(
        ["--out"],
        type=OUTPUT,
        callback=table_path,
        help="Write the whole table to a .csv, .tsv or .json file.",
    ),
]
_NETWORK_OPTIONS = [
    click.Option(
        ["--target"],
        type=click.Choice(["partial_correlation", "precision"]),
        help="What is compared.  [default: partial_correlation]",
    ),
    click.Option(
        ["--transform"],
        type=click.Choice(["normal_scores", "none"]),
        help="By default, normal scores for partial correlations.",
    ),
]


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options, and return those that were given."""
    values = {name: options.pop(name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _analyse(
    model_name: str, source: Source, style: str, out: Path | None, **options: Any
) -> None:
    testing, sparse = (
        _take(options, "fdr", "n_permutations"),
        _take(options, "alpha", "method"),
    )
    if testing and sparse:
        raise click.UsageError(
            "--alpha and --method give no tests, so take no --fdr or --permutations"
        )
    if sparse.get("alpha", "theory") not in ("theory", "cv", "ebic"):
        try:
            sparse["alpha"] = float(sparse["alpha"])
        except ValueError:
            raise click.UsageError(
                "--alpha must be a number, theory, cv or ebic"
            ) from None
    check_outputs([out], source.paths)

    model = source.model(
        getattr(diffstat, model_name), **_take(options, "target", "transform")
    )
    results = (
        model.fit_regularized(**sparse, **options)
        if sparse
        else model.fit(**testing, **options)
    )
    if out:
        write_table(results.summary_frame().reset_index(), out)
    if style == "text":
        click.echo(results.summary().as_text())
    else:
        click.echo(
            table_text(results.summary_frame().reset_index(), f".{style}"), nl=False
        )
        for note in model.layout.notes:
            click.echo(f"Note: {note}", err=True)


def _command(
    name: str, model_name: str, question: str, *extra: click.Option
) -> click.Command:
    @click.command(
        name, help=_HELP.format(name=name, question=question), short_help=question
    )
    @data_options
    def command(source: Source, **options: Any) -> None:
        _analyse(model_name, source, **options)

    command.params += [*extra, *_OPTIONS]
    return command


COMMANDS = [
    _command(
        "network",
        "DiffNetwork",
        "Which direct associations between variables differ?",
        *_NETWORK_OPTIONS,
    ),
    _command("means", "DiffMeans", "Which variables differ on average?"),
    _command(
        "logit", "DiffLogit", "Which variables tell the groups apart, given the others?"
    ),
]
