"""Third-party solvers: how they are found, checked and used."""

import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checks import certify
from statsmodels.tools.sm_exceptions import ConvergenceWarning
from tables import split, table

import diffstat as ds
import diffstat.formula.api as dsf
from diffstat import solvers
from diffstat.cli import main
from diffstat.solvers import NoOptimumError, Solution, Solver, builtin, registry
from diffstat.solvers.optimality import duality_gap
from diffstat.solvers.registry import Method, get_solver

ROOT = Path(__file__).parents[1]
EYE = np.eye(3)
_X = np.random.default_rng(0).standard_normal((80, 3)) @ (EYE + 0.4)
MEANS = solvers.MeansProblem(np.array([1.0, -0.5, 0.01]), np.ones(3))
LOGISTIC = solvers.LogisticProblem(_X, 1.0 * (_X[:, 0] > _X[::-1, 1]), np.ones(3))
PRECISION = solvers.PrecisionProblem(np.cov(_X.T))
DIFFERENCE = solvers.DifferenceProblem((_X[:40], _X[40:]))
FIXED = {"threshold": MEANS, "lasso": LOGISTIC, "glasso": PRECISION}
SOURCE = """
from diffstat.solvers import Solver, registry
solver = Solver({!r}, "means", registry.get_solver("threshold").solve)
"""


@pytest.fixture(autouse=True)
def _nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def run(solve, problem, alphas=(0.05,)):
    return list(Method(Solver("mine", problem.kind, solve)).path(problem, list(alphas)))


def altered(name, change):
    """A built-in as a plugin, with each solution changed."""
    solver = get_solver(name)
    return replace(
        solver, name="mine", solve=lambda *a, **k: map(change, solver.solve(*a, **k)),
        sparse=None, prepare=None,
    )  # fmt: skip


def shrink(solution):
    return solution._replace(estimate=0.9 * solution.estimate, converged=True)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "examples" / "diffstat-admm", folder / "source")
    flags = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "install", *flags]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, timeout=120)
    return folder / "site"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a one-module distribution out as an installer would."""
    modules = []

    def install(module, name, source):
        info = tmp_path / module / f"{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(
            f"[diffstat.solvers]\n{name} = {module}:solver\n"
        )
        (info.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def listed(capsys):
    main(["solvers"])
    return " ".join(capsys.readouterr().out.split())


def test_the_example_installs_and_agrees_with_the_built_in(
    example, monkeypatch, tmp_path, capsys
):
    monkeypatch.syspath_prepend(example)
    assert "zero weights" in ds.check_solver("admm")
    assert "admm precision unpenalised diffstat-admm 1.0" in listed(capsys)
    model = dsf.diffnetwork("group ~ .", ds.datasets.load("wdbc"))
    ours = model.fit_regularized(method="admm", threshold=0)
    expected = model.fit_regularized(threshold=0)
    assert ours.converged
    assert len(ours.support) > 0
    np.testing.assert_allclose(ours.params, expected.params, atol=1e-3)
    out = tmp_path / "table.csv"
    main(["network", "--example=wdbc", "--method=admm", f"--out={out}"])
    assert "admm" in capsys.readouterr().out
    table = model.fit_regularized().summary_frame().select_dtypes(float)
    assert table.to_numpy().any()
    np.testing.assert_allclose(pd.read_csv(out)[table.columns], table, atol=1e-3)


def test_the_vignette_runs():
    names = runpy.run_path(str(ROOT / "vignettes" / "writing_a_plugin.py"))
    assert names["ours"].converged
    assert list(names["ours"].support) == list(names["built_in"].support)
    assert not names["doubted"].converged


def test_a_plugin_is_imported_only_when_named(install):
    install("plug_a", "a", SOURCE.format("a"))
    install("plug_b", "b", SOURCE.format("b"))
    with pytest.raises(ValueError, match=r"threshold.*installed plugin.*'a', 'b'"):
        get_solver("c", ["means"])
    assert get_solver("a", ["means"]).name == "a"
    assert "plug_b" not in sys.modules


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent_module", "cannot be imported: ModuleNotFoundError"),
        ("raise SystemExit(3)", "cannot be imported: SystemExit"),
        ("solver = print", "not a diffstat.Solver"),
        (SOURCE.format("other"), "calls itself 'other'"),
    ],
)
def test_a_broken_plugin_harms_no_other(install, capsys, source, reason):
    install("plug_bad", "bad", source)
    install("plug_good", "good", SOURCE.format("good"))
    with pytest.raises(ValueError, match=f"'bad' from plug_bad 1.0 .*{reason}"):
        get_solver("bad")
    assert get_solver("good").kind == "means"
    text = listed(capsys)
    assert reason in text
    assert "good means - plug_good 1.0" in text


def test_a_clash_names_both_distributions(install, capsys):
    install("plug_a", "same", SOURCE.format("same"))
    install("plug_b", "same", SOURCE.format("same"))
    with pytest.raises(ValueError, match=r"plug_a 1\.0 clashes with plug_b 1\.0"):
        get_solver("same")
    assert listed(capsys).count("same unusable") == 2


def test_a_plugin_cannot_change_a_default(install, capsys):
    install("plug_thief", "threshold", SOURCE.format("threshold"))
    assert get_solver("threshold") in builtin.SOLVERS
    assert "plug_thief 1.0 is ignored: a built-in" in listed(capsys)
    assert "plug_thief" not in sys.modules


def test_registering_again_needs_replace(install):
    install("plug_a", "a", SOURCE.format("a"))
    first, second = altered("lasso", shrink), altered("lasso", shrink)
    ds.register_solver(first)
    ds.register_solver(first)
    for solver in (second, replace(second, name="a")):
        with pytest.raises(ValueError, match="replace=True"):
            ds.register_solver(solver)
        ds.register_solver(solver, replace=True)
        assert get_solver(solver.name) is solver
    with pytest.raises(ValueError, match="built-in"):
        ds.register_solver(replace(first, name="lasso"), replace=True)


def test_help_does_not_import_numpy():
    code = (
        "import sys; from diffstat.cli import main; main(['solvers', '--help']);"
        "sys.exit('numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True)
    assert done.returncode == 0
    assert b"plugins" in done.stdout


@pytest.mark.parametrize("name", FIXED)
def test_a_false_claim_of_convergence_is_caught(name):
    (honest,) = run(get_solver(name).solve, FIXED[name])
    assert honest.converged
    with pytest.warns(ConvergenceWarning, match="'mine' claimed to converge"):
        (wrong,) = run(altered(name, shrink).solve, FIXED[name])
    assert not wrong.converged
    assert wrong.gap > 1e-4


@pytest.mark.parametrize("noise", [1e-4, 1e-2, 0.2])
def test_gaps_bound_the_true_error_closely(noise):
    objectives = {
        "lasso": lambda s: certify.logistic_objective(
            LOGISTIC.X, LOGISTIC.y, 0.05, s.estimate, s.intercept
        ),
        "glasso": lambda s: certify.glasso_objective(PRECISION.S, 0.05, s.estimate),
        "threshold": lambda s: sum(
            (s.estimate - MEANS.difference) ** 2 / 2 + 0.05 * abs(s.estimate)
        ),
    }
    for name, objective in objectives.items():
        (best,) = get_solver(name).solve(FIXED[name], [0.05], tol=1e-13)
        near = best._replace(estimate=best.estimate * (1 + noise))
        error = objective(near) - objective(best)
        assert error - 1e-12 <= duality_gap(FIXED[name], 0.05, near)[0] <= 10 * error


def test_a_good_answer_with_a_loose_bound_is_not_accused():
    S = ds.datasets.load("wdbc").drop(columns="group").corr().to_numpy()
    problem = solvers.PrecisionProblem(S)
    (best,) = get_solver("glasso").solve(problem, [0.003])
    # A small error in an ill-conditioned matrix is a large one in its inverse.
    near = Solution(best.estimate + 1e-3 * np.diag((-1.0) ** np.arange(len(S))))
    errors = [certify.glasso_objective(S, 0.003, s.estimate) for s in (near, best)]
    (checked,) = run(lambda *_: [near], problem, [0.003])
    assert checked.converged
    assert errors[0] - errors[1] <= checked.gap < duality_gap(problem, 0.003, near)[0]


def test_ignoring_a_covariate_is_caught():
    adjusted = replace(LOGISTIC, weights=np.array([0.0, 1, 1]))
    (solution,) = get_solver("lasso").solve(LOGISTIC, [0.05])
    assert duality_gap(adjusted, 0.05, solution)[0] > 1e-3


@pytest.mark.parametrize(
    ("problem", "answers", "reason"),
    [
        (MEANS, None, "not iterable"),
        (MEANS, [], "too few"),
        (MEANS, 2 * [Solution(np.zeros(3))], "too many"),
        (MEANS, [np.zeros(3)], "expected a Solution"),
        (MEANS, [Solution(np.zeros(4))], "shape"),
        (MEANS, [Solution("abc")], "real numbers"),
        (MEANS, [Solution(np.full(3, np.nan))], "NaN"),
        (LOGISTIC, [Solution(np.zeros(3), intercept=np.inf)], "intercept.*infinite"),
        (PRECISION, [Solution(np.tri(3))], "not symmetric"),
        (PRECISION, [Solution(-EYE)], "not positive definite"),
        (DIFFERENCE, [Solution(np.tri(3))], "not symmetric"),
        (DIFFERENCE, [Solution(EYE, gap=np.nan)], "gap is NaN"),
        (DIFFERENCE, [Solution(EYE, networks=(-EYE, EYE))], "not positive definite"),
        (DIFFERENCE, [Solution(EYE, networks=(EYE, EYE))], "is not networks"),
    ],
)
def test_garbage_names_the_plugin(problem, answers, reason):
    method = Method(Solver("mine", problem.kind, lambda *_: answers))
    with pytest.raises(ValueError, match=f"plugin 'mine' .*{reason}"):
        next(method.path(problem, [0.1]))


@pytest.mark.parametrize(
    ("forced", "reason"), [(False, "read-only"), (True, "changed")]
)
def test_the_problem_must_not_change(forced, reason):
    def solve(problem, alphas):
        problem.rows[1].flags.writeable = forced
        problem.rows[1][0] = 0
        yield Solution(EYE)

    problem = solvers.DifferenceProblem((_X.copy(), _X.copy()))
    with pytest.raises(ValueError, match=f"plugin 'mine' .*{reason}"):
        run(solve, problem)
    assert problem.rows[1].flags.writeable


def test_paths_are_lazy_and_can_end_without_an_optimum():
    ending = NoOptimumError("unbounded")

    def solve(problem, alphas):
        estimate = EYE.copy()
        yield Solution(estimate)
        estimate *= 2
        raise ending

    path = Method(Solver("mine", "difference", solve)).path(DIFFERENCE, [0.2, 0.1])
    first = next(path)
    with pytest.raises(NoOptimumError) as caught:
        next(path)
    assert caught.value is ending
    np.testing.assert_array_equal(first.estimate, EYE)


def test_built_ins_are_not_checked_again(monkeypatch):
    monkeypatch.delattr(registry, "verified_path")
    assert next(Method(get_solver("glasso")).path(PRECISION, [0.1])).converged


@pytest.mark.parametrize("name", [solver.name for solver in builtin.SOLVERS])
def test_built_ins_conform(name):
    assert "path" in ds.check_solver(name)


def test_the_suite_says_what_failed():
    def unweighted(problem, alphas, **options):
        return get_solver("glasso").solve(
            replace(problem, weights=None), alphas, **options
        )

    with pytest.raises(ValueError, match="failed 3 of 9 checks") as caught:
        ds.check_solver(Solver("mine", "precision", unweighted, {"unpenalized"}))
    failed = [line.split(":")[0] for line in str(caught.value).splitlines()[1:]]
    assert failed == ["- declaration", "- uneven weights", "- infinite weights"]
    with pytest.raises(
        ValueError, match=r"failed 1 of 10 checks:\n- maxiter: .*claimed"
    ):
        ds.check_solver(altered("glasso", lambda s: s._replace(converged=True)))


def test_the_suite_takes_solvers_of_differences():
    def threshold(problem, alphas, sign=1, **_):
        change = sign * (problem.S[0] - problem.S[1])
        for alpha in alphas:
            bound = alpha * (1 if problem.weights is None else problem.weights)
            yield Solution(change - np.clip(change, -bound, bound))

    solver = Solver("mine", "difference", threshold, {"precision", "unpenalised"})
    assert "zero weights" in ds.check_solver(solver)
    with pytest.raises(ValueError, match="reversed its sign"):
        ds.check_solver(replace(solver, solve=lambda *a, **_: threshold(*a, sign=-1)))
    with pytest.raises(ValueError, match="penalty_for must be positive"):
        ds.check_solver(replace(solver, penalty_for=lambda _, change: -change))
    with pytest.raises(ValueError, match="needs networks"):
        ds.check_solver(replace(solver, capabilities={"partial_correlation"}))


@pytest.mark.parametrize(
    ("convert", "fault"),
    [
        (lambda problem, change: 1 / 0, "failed with ZeroDivisionError"),
        (lambda problem, change: problem.rows[0].fill(0), "read-only"),
        (lambda problem, change: None, "gave None"),
        (lambda problem, change: float("nan"), "gave nan"),
        (lambda problem, change: 0, "must be positive"),
    ],
)
@pytest.mark.parametrize("alpha", ["theory", "ebic"])
def test_a_bad_penalty_for_is_blamed_on_its_plugin(convert, fault, alpha):
    ds.register_solver(replace(get_solver("dtrace"), name="mine", penalty_for=convert))
    model = ds.DiffNetwork(*split(table()), target="precision")
    with pytest.raises(ValueError, match=f"plugin 'mine' .*{fault}"):
        model.fit_regularized(method="mine", alpha=alpha)
