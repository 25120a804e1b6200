"""The command solvers."""

import click


@click.command("solvers", short_help="List the solvers that --method can name.")
def command() -> None:
    """List the built-in solvers and the installed plugins, and say which are broken.

    \b
    Each kind serves one command:
      means                  diffstat means
      logistic               diffstat logit
      precision, difference  diffstat network
    """
    from diffstat.solvers.registry import list_solvers

    rows, faults = [("name", "kind", "capabilities", "origin")], []
    for name, origin, solver, fault in list_solvers():
        if solver:
            capabilities = ", ".join(sorted(map(str, solver.capabilities))) or "-"
            rows.append((name, solver.kind, capabilities, origin))
        else:
            rows.append((name, "unusable", "-", origin))
            faults.append(" ".join(fault.split()))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    if faults:
        click.echo("\n".join(["", *faults]))
