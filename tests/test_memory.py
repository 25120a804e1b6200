"""Requests that cannot fit are refused before any work, and the others are not."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import diffstat as ds
from diffstat import _memory
from diffstat._footprint import network_jobs
from diffstat._memory import NotEnoughMemoryError, available, jobs_that_fit, require

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

# The cap leaves 1 GB, which holds a sparse network of 3,700 variables and little more.
CHILD = """
import json, resource, sys
import numpy as np, pandas as pd, psutil
import diffstat as ds, diffstat.cli, diffstat.comparison, diffstat.simulate

def frame(p):
    values = np.random.default_rng(0).standard_normal((16, p))
    return pd.DataFrame(values).add_prefix("x").assign(group=np.arange(16) % 2)

def network(p, **options):
    return ds.DiffNetwork.from_formula("group ~ .", frame(p), **options)

square = np.broadcast_to(1.0, (6000, 6000))
wide = np.broadcast_to(1.0, (20_000, 20_000))
cap = psutil.Process().memory_info().{used} + 10**9
resource.setrlimit(resource.{limit}, (cap, cap))
model = network(3700, target="precision")
"""
ATTEMPTS = """
errors = {{}}
for request in {requests!r}:
    try:
        eval(request)
    except MemoryError as error:
        errors[request] = str(error) if isinstance(error, ValueError) else "too late"
print(json.dumps(errors))
"""
REQUESTS = {
    "network(50_000).fit()": "a network of 50,000 variables needs about",
    "network(20_000).fit_regularized(alpha=0.3)": "connects 20,000 variables",
    "network(20_000).fit_regularized().params": "a table of 199,990,000 pairs",
    "ds.DiffNetwork(np.arange(8) % 2, np.random.rand(8, 200_000)).fit()": "TB",
    "network(20_000).fit_regularized().plot_path()": "the path of a network",
    "model.fit()": "testing a network of 3,700 variables",
    "model.fit_regularized(alpha='cv')": "cross-validating",
    "model.fit_regularized(alpha='ebic')": "choosing the penalty",
    "model.fit_regularized(method='dtrace')": "a sparse estimate",
    "model.fit_regularized(method='logistic')": "a sparse estimate",
    "model.fit_regularized(method='fused')": "a sparse estimate",
    "model.stability_selection()": "stability selection",
    "ds.compare('group ~ .', frame(3700), routes='network')": "comparing routes",
    "ds.DiffNetwork.from_covariance(square, square, (9, 9))": "checking the matrices",
    "ds.DiffMeans(np.arange(20_000) % 2, pd.DataFrame(wide, copy=False))": "20,000 "
    "rows",
    "ds.simulate.network(10, 50_000)": "simulating a network",
    "ds.simulate.network(10**10, 5)": "simulating 20,000,000,000 rows",
    "ds.simulate.means(10**6, 10**6)": "simulating 2,000,000 rows",
    "ds.simulate.means(5, 50_000).difference('precision')": "listing the pairs",
}


def capped(code, limit="RLIMIT_AS", used="vms", **options):
    return subprocess.run(
        [sys.executable, "-c", CHILD.format(limit=limit, used=used) + code],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True, text=True, timeout=120, **options,
    )  # fmt: skip


@linux
@pytest.mark.parametrize("limit", [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_requests_are_refused_under_a_cap(limit):
    child = capped(ATTEMPTS.format(requests=list(REQUESTS)), *limit)
    assert child.returncode == 0, child.stderr
    errors = json.loads(child.stdout)
    for request, words in REQUESTS.items():
        assert words in errors[request]
        assert "fewer" in errors[request]


@linux
def test_what_is_let_through_under_a_cap_finishes():
    child = capped("print(network(3400).fit_regularized().converged)")
    assert child.stdout == "True\n", child.stderr


@linux
@pytest.mark.parametrize("command", ["network wide.csv", "simulate network -p 9000"])
def test_commands_refuse_in_one_line(command, tmp_path):
    code = "frame(3700).to_csv('wide.csv', index=False)\n"
    code += f"diffstat.cli.main({command.split()})"
    child = capped(code, cwd=tmp_path)
    (line,) = child.stderr.splitlines()
    assert child.returncode == 1
    assert "GB of memory, but only" in line
    assert line.endswith("would fit.")


def test_the_promised_sizes_are_not_refused(monkeypatch):
    interpreter = 0.6e9
    monkeypatch.setattr(_memory, "available", lambda: 6e9 - interpreter)
    assert network_jobs("sparse", 200, 10_000, n_jobs=2) == 2
    monkeypatch.setattr(_memory, "available", lambda: 8e9 - interpreter)
    assert network_jobs("fit", 200, 5000, n_jobs=2) == 2


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("shape", [(100, 3000), (10_000, 30)])
@pytest.mark.parametrize("kind", [ds.DiffMeans, ds.DiffLogit])
def test_means_and_log_odds_refuse_only_what_would_not_fit(
    kind, shape, gaps, monkeypatch
):
    X = np.random.default_rng(0).standard_normal(shape)
    X[::7, ::3] *= np.nan if gaps else 1
    model = kind(np.arange(len(X)) % 2, X, missing="available")
    monkeypatch.setattr(_memory, "_SMALL", 0)
    for fit in (lambda: model.fit(n_permutations=1, n_jobs=1), model.fit_regularized):
        monkeypatch.setattr(_memory, "available", lambda: 10 * X.nbytes)
        fit()
        monkeypatch.setattr(_memory, "available", lambda: X.nbytes / 2)
        with pytest.raises(NotEnoughMemoryError, match=f"table of {len(X):,} rows"):
            fit()


def test_a_file_is_refused_before_it_is_parsed(monkeypatch, tmp_path):
    (tmp_path / "big.csv").write_text("a,b,group\n" + "1,2,x\n3,4,y\n" * 500_000)
    monkeypatch.setattr(_memory, "available", lambda: 80e6)
    with pytest.raises(NotEnoughMemoryError, match=r"reading big\.csv needs about"):
        ds.read_table(tmp_path / "big.csv")


def test_jobs_shrink_to_fit(monkeypatch):
    monkeypatch.setattr(_memory, "available", lambda: 10e9)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert jobs_that_fit(None, 1e9, 2e9, "", "") == 4
    assert jobs_that_fit(3, 1e9, 2e9, "", "") == 3
    assert jobs_that_fit(None, 1e9, 1e8, "", "") is None
    with pytest.raises(NotEnoughMemoryError, match=r"^it needs about 11.0 GB.* Stop.$"):
        jobs_that_fit(None, 9e9, 2e9, "it", "Stop.")


def test_small_requests_look_nothing_up(monkeypatch):
    monkeypatch.setattr(_memory, "available", lambda: pytest.fail("looked up"))
    require(1e6, "", "")
    assert network_jobs("fit", 100, 50, n_jobs=2) == 2


V1 = {
    "memory.limit_in_bytes": "5000",
    "memory.usage_in_bytes": "4000",
    "memory.stat": "active_file 1\ntotal_active_file 200\ntotal_inactive_file 300\n",
}
V2 = {
    "memory.max": "5000",
    "memory.current": "4000",
    "memory.stat": "anon 3400\nshmem 100\nactive_file 200\ninactive_file 300\n",
}


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/", {"": V2}),
        ("0::/job/step", {"job": V2, "job/step": V2 | {"memory.max": "max"}}),
        ("3:cpu,cpuacct:/\n4:memory:/docker/unseen\n0::/", {"memory": V1}),
        ("4:memory:/slurm/job/step", {"memory/slurm/job": V1}),
    ],
)
def test_control_groups_count_without_their_page_cache(
    membership, groups, tmp_path, monkeypatch
):
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / group / name).write_text(text)
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    assert available() == 1500
