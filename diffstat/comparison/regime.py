"""Which of the paper's two regimes two networks are in."""

import pandas as pd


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
