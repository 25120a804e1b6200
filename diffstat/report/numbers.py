"""Numbers as a reader wants them."""

from decimal import ROUND_CEILING, Context


def number(value: float) -> str:
    """About three significant digits, with an exponent only where it helps."""
    value = float(f"{value:.12g}")  # or the last bit could round 0.7875 either way
    if value == 0:
        return "0"
    if 0.01 <= abs(value) < 1:
        return f"{value:.3f}"
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}"


def bound(value: float) -> str:
    """An upper limit in two digits, rounded up so that it stays one."""
    limit = Context(2, ROUND_CEILING).create_decimal(f"{value:.12g}")
    return f"{float(limit):g}"
