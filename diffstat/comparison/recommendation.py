"""Which route to prefer: only one that the intervals single out, and in theory."""

import pandas as pd

from diffstat.comparison.routes import MAJORITY


def recommend(
    differences: pd.DataFrame, routes: list[str], baseline: str
) -> tuple[str | None, str]:
    """The route that clearly beats the baseline and its rivals, if any, and why.

    Error decides. Log-loss, which judges the probabilities, only breaks a tie.
    """
    by_error, by_loss = (_wins(differences, name) for name in ("error", "log_loss"))
    chance = "the majority class" if baseline == MAJORITY else "the covariates alone"
    useful = [
        r for r in routes if (r, baseline) in by_error or (r, baseline) in by_loss
    ]
    if not useful:
        return None, (
            f"No route clearly beats {chance}, in error or in log-loss: these data "
            "support none of them as a classifier. fit() may still find a difference."
        )

    def lead(route: str, wins: dict[tuple[str, str], str]) -> str | None:
        rivals = [other for other in routes if other != route]
        if not all((route, other) in wins for other in [*rivals, baseline]):
            return None
        return " and ".join(f"the {r} route's by {wins[route, r]}" for r in rivals)

    for route in useful:
        if margins := lead(route, by_error):
            return route, (
                f"Prefer the {route} route: it beats {chance}, and its error is below "
                f"{margins}."
            )
    for route in useful:
        beaten = any(loser == route for _, loser in by_error)
        if not beaten and (margins := lead(route, by_loss)):
            return route, (
                f"Error alone does not single out a route. Prefer the {route} route "
                f"for its probabilities: its log-loss beats {chance}, and is below "
                f"{margins}."
            )
    who = "Each route" if useful == routes else f"The {' and the '.join(useful)} route"
    return None, (
        f"These data cannot tell which route predicts best. {who} beats {chance}. "
        "Choose by the question that you ask, as they estimate different things."
    )


def _wins(differences: pd.DataFrame, measure: str) -> dict[tuple[str, str], str]:
    """Each (winner, loser) whose interval leaves out zero, with the margin in words."""
    wins = {}
    for row in differences[differences["measure"] == measure].to_dict("records"):
        if row["ci_lower"] * row["ci_upper"] > 0:
            a, b, gap = row["route"], row["minus"], row["estimate"]
            low, high = sorted([abs(row["ci_lower"]), abs(row["ci_upper"])])
            wins[(a, b) if gap < 0 else (b, a)] = (
                f"{abs(gap):.3f} (95% interval {low:.3f} to {high:.3f})"
            )
    return wins


def regime(rates: pd.DataFrame) -> str | None:
    """Weigh the networks' degree against the changes; None unless both were fitted."""
    sparsity = rates.groupby("symbol")["sparsity"].min()
    if "d" not in sparsity or "s" not in sparsity:
        return None
    d, s = sparsity["d"], sparsity["s"]
    counts = f"up to {d} non-zeros a row in the networks, {s} in their difference"
    if s == 0:
        return f"No regime shows ({counts}): the direct route selects no change."
    if s < d:
        return (
            f"The data look like dense networks with few changes ({counts}), which "
            "favours a direct method."
        )
    return (
        f"The data look like sparse networks with many changes ({counts}), which "
        "favours a graphical lasso per group."
    )
