"""The small version of the vignette shows the paper's claims."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("matplotlib")
VIGNETTE = Path(__file__).parents[1] / "vignettes" / "paper.py"


def run(study, folder):
    main = runpy.run_path(str(VIGNETTE))["main"]
    table = main([study, "--quick", "--out", str(folder)])[study]
    assert (folder / f"paper-{study}.png").read_bytes().startswith(b"\x89PNG")
    return table


def test_error_falls_with_n_and_the_burn_in_grows_with_s(tmp_path):
    table = run("figure3", tmp_path)
    errors = table["error"].unstack()
    assert (errors[400] < errors[100]).all()
    assert (table["above"].unstack()[400] < 0.04).all()
    assert errors.loc[("l1 logistic", 4), 100] < errors.loc[("l1 logistic", 64), 400]


def test_max_norm_error_falls_as_the_square_root_of_n(tmp_path):
    slopes = run("rates", tmp_path)["slope"]
    assert len(slopes) == 3
    assert slopes.between(-0.6, -0.4).all()


def test_recovery_lines_up_against_n_over_log_p(tmp_path):
    halfway = run("recovery", tmp_path)
    spread = halfway.max(skipna=False) / halfway.min()
    assert spread["n / log p"] < min(1.2, spread["n"])
