"""Resampling in other processes: on a real local Dask cluster, and on loky."""

import dataclasses
import itertools
import os
import re
import socket
import subprocess
import sys
import threading
import time
import warnings
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, KilledWorker, LocalCluster
from statsmodels.tools.sm_exceptions import ConvergenceWarning
from tables import MODELS, split, table
from threadpoolctl import threadpool_info

import diffstat as ds
from diffstat._interrupt import checkpoint
from diffstat.cli import main
from diffstat.comparison import Route
from diffstat.resampling import parcel, processes, run_tasks
from diffstat.solvers import registry

IMPATIENT = "from diffstat import cli; cli.resampling._PATIENCE = 0.2; cli.main()"


def local_cluster(**options):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs=quiet, **options,
    )  # fmt: skip


@pytest.fixture(scope="module")
def client():
    with (
        local_cluster(n_workers=2, env={"OPENBLAS_NUM_THREADS": "2"}) as local,
        Client(local) as client,
    ):
        yield client


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def leftovers(client):
    scheduler = client.cluster.scheduler
    held = client.run(lambda dask_worker: [*dask_worker.data])
    names = sum(held.values(), [*scheduler.tasks])
    return [name for name in names if re.search("diffstat|run_while_wanted", str(name))]


@pytest.fixture
def dask(client):
    """Give the context that a user enters; then find the cluster as it was."""
    client.wait_for_workers(2, timeout=60)
    yield lambda: joblib.parallel_config(backend="dask")
    assert eventually(lambda: not leftovers(client))


@pytest.fixture(params=["dask", "loky"])
def backend(request):
    if request.param == "dask":
        return request.getfixturevalue("dask")
    return lambda: joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=2)


class Traced:
    """Data that note the process of each unpickling in a file."""

    def __init__(self, path):
        self.path, self.values = path, np.arange(250_000.0)

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.path, "a") as file:
            print(os.getpid(), file=file)

    def arrivals(self):
        return sorted(map(int, Path(self.path).read_text().split()))


def assert_same(first, second):
    frames = first.summary_frame(), second.summary_frame()
    pd.testing.assert_frame_equal(*frames, check_exact=True)


@pytest.mark.parametrize("kind", MODELS)
def test_results_equal_the_threaded_ones(backend, kind):
    data = table().assign(age=np.arange(150) % 13)
    model = kind.from_formula("group ~ . - x2 + np.exp(x2) | age", data)

    def analyse():
        return (
            model.fit(n_permutations=199),
            model.fit_regularized(alpha="cv", n_folds=3),
            model.stability_selection(n_subsamples=6),
        )

    with backend():
        there = analyse()
    here = analyse()
    for pair in zip(there, here, strict=True):
        assert_same(*pair)
    assert there[0].global_test() == here[0].global_test()


def test_light_tasks_leave_this_process_and_get_one_blas_thread(backend):
    def task(*_):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        return os.getpid(), {pool["num_threads"] for pool in pools}

    with backend():
        for count in (1, 6):
            for pid, threads in run_tasks(task, count, 0, None, "", light=True):
                assert pid != os.getpid()
                assert threads == {1}


def test_data_reach_each_worker_once(client, dask, tmp_path, request):
    client.amm.stop()  # Dask's memory manager may drop an idle copy between chunks
    request.addfinalizer(client.amm.start)
    data = Traced(tmp_path / "arrivals")

    def task(k, _):
        time.sleep(0.01)
        return os.getpid(), data.values[k]

    with pytest.MonkeyPatch.context() as patch, joblib.parallel_backend("dask"):
        sent, write = [], client.scheduler_comm.send
        patch.setattr(
            client.scheduler_comm, "send", lambda m: (sent.append(m), write(m))
        )
        pids, values = zip(*run_tasks(task, 100, 0, None, ""), strict=True)
    assert values == tuple(range(100))
    assert (
        data.arrivals() == sorted(set(pids)) == sorted(client.run(os.getpid).values())
    )
    # The data are in one message, and all the others together are far smaller.
    assert len(sent) >= 100
    assert len(cloudpickle.dumps(sent)) < 1.25 * data.values.nbytes


def test_large_data_travel_without_a_warning(backend):
    values = np.arange(2e6)
    with backend():
        assert list(run_tasks(lambda k, _: values[k], 3, 0, None, "")) == [0, 1, 2]


def test_workers_wait_for_a_slow_consumer(backend, tmp_path):
    with backend():
        results = run_tasks(lambda k, _: (tmp_path / str(k)).touch(), 500, 0, None, "")
        next(results)
        time.sleep(0.3)
        results.close()
    assert 1 <= len(list(tmp_path.iterdir())) <= 32


def test_joblibs_client_need_not_be_the_current_one(client, dask):
    workers = set(client.run(os.getpid).values())
    with (
        local_cluster(n_workers=0) as elsewhere,
        Client(elsewhere),
        joblib.parallel_config(backend="dask", client=client),
    ):
        assert set(run_tasks(lambda *_: os.getpid(), 4, 0, None, "")) <= workers


def test_warnings_come_back(backend):
    def task(k, _):
        return ds.graphical_lasso(S, 0.01, maxiter=1).converged if k == 3 else True

    S = np.corrcoef(np.random.default_rng(0).standard_normal((30, 20)))
    with backend(), pytest.warns(ConvergenceWarning, match="did not converge") as seen:
        assert not all(list(run_tasks(task, 8, 0, None, "")))
    assert len(seen) == 1


def test_a_plugins_own_warnings_come_back(backend, monkeypatch):
    threshold = registry.get_solver("threshold")

    def solve(*arguments):
        warnings.warn(f"from process {os.getpid()}", FutureWarning, stacklevel=1)
        return threshold.solve(*arguments)

    noisy = dataclasses.replace(threshold, name="noisy", solve=solve)
    monkeypatch.setitem(registry._registered, "noisy", noisy)
    model = ds.DiffMeans(*split(table()))
    with backend(), pytest.warns(FutureWarning, match="from process") as seen:
        model.stability_selection(method="noisy", n_subsamples=12)
    assert sum(str(w.message) != f"from process {os.getpid()}" for w in seen) == 12


def test_errors_come_back(backend):
    with backend(), pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda k, _: 1 / (k - 5), 30, 0, None, ""))


def test_what_cannot_be_pickled_is_named(backend):
    lock = threading.Lock()
    with backend(), pytest.raises(ValueError, match=r"cannot be sent .*lock"):
        list(run_tasks(lambda *_: lock.locked(), 2, 0, None, ""))


def test_registered_solvers_travel(backend, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    lasso, lock = registry.get_solver("lasso"), threading.Lock()
    ds.register_solver(
        ds.Solver("mine", lasso.kind, lambda *a: lasso.solve(*a), lasso.capabilities)
    )
    ds.register_solver(ds.Solver("rooted", "means", lambda *_: lock))
    routes = [
        Route("means", ds.DiffMeans, generative=True),
        Route("mine", ds.DiffLogit, "mine", generative=False),
    ]

    def curve():
        return ds.compare("group ~ .", table(), routes=routes, n_folds=2).learning_curve

    with backend():
        there = curve()
    pd.testing.assert_frame_equal(there, curve(), check_exact=True)


def test_a_simulation_spreads_whole_fits_over_the_cluster(dask):
    def study(seed):
        data = ds.simulate.means(30, 10, rng=seed).data
        return ds.DiffMeans.from_formula("group ~ .", data).fit().pvalues.tolist()

    with dask():  # more fits than threads, which would deadlock if each waited for one
        there = joblib.Parallel()(map(joblib.delayed(study), range(6)))
    assert there == list(map(study, range(6)))


def test_a_failure_stops_the_tasks_under_way(dask, tmp_path):
    started, stopped = tmp_path / "started", tmp_path / "stopped"

    def task(k, _):
        if k == 0:
            while not started.exists():
                time.sleep(0.01)
            raise KeyError("first")
        started.touch()
        try:
            for _ in range(6000):
                checkpoint()
                time.sleep(0.01)
        finally:
            stopped.touch()

    with dask(), pytest.raises(KeyError, match="first"):
        list(run_tasks(task, 2, 0, None, ""))
    assert eventually(stopped.exists)


def test_a_client_that_vanishes_leaves_nothing(client, dask):
    with Client(client.scheduler.address), dask():
        results = run_tasks(lambda k, _: k, 100, 0, None, "")
        next(results)
        assert leftovers(client)
    assert eventually(lambda: not leftovers(client))
    results.close()


@pytest.mark.parametrize(
    "command",
    ["network", "means", "logit", "compare --folds 2 --alpha theory", "power"],
)
def test_commands_use_the_scheduler(client, dask, command, capsys, tmp_path):
    table().to_csv(tmp_path / "study.csv", index=False)
    arguments = [*command.split(), str(tmp_path / "study.csv")]
    main(arguments)
    here, before = capsys.readouterr().out, client.cluster.scheduler.n_tasks
    main([*arguments, "--scheduler", client.scheduler.address])
    assert capsys.readouterr().out == here
    assert client.cluster.scheduler.n_tasks > before


def test_killing_the_first_worker_to_have_the_data_changes_nothing(dask, tmp_path):
    data, killed = Traced(tmp_path / "arrivals"), tmp_path / "killed"
    glasso = registry.get_solver("glasso")

    def solve(*arguments):
        calls.append(1)
        if len(calls) >= 4 and os.getpid() == int(data.path.read_text().split()[0]):
            killed.touch()
            psutil.Process().kill()
        return glasso.solve(*arguments)

    calls, model = [], ds.DiffNetwork(*split(table()))
    with pytest.MonkeyPatch.context() as patch, dask():
        mortal = dataclasses.replace(glasso, name="mortal", solve=solve, sparse=None)
        patch.setitem(registry._registered, "mortal", mortal)
        there = model.stability_selection(method="mortal", n_subsamples=40)
    assert killed.exists()
    assert_same(there, model.stability_selection(n_subsamples=40))


def test_permutations_outlive_every_worker_that_began_them(client, dask, monkeypatch):
    model = ds.DiffNetwork(*split(table(p=30)))
    here, first = model.fit(n_permutations=999), list(client.run(os.getpid).values())
    doomed, taken = list(first), itertools.count(1)

    def received(outcome):
        if next(taken) in (8, 16):
            psutil.Process(doomed.pop()).kill()
        return parcel.received(outcome)

    monkeypatch.setattr(processes, "received", received)
    with dask():
        there = model.fit(n_permutations=999)
    assert not doomed
    assert not set(first) & set(client.run(os.getpid).values())
    assert_same(there, here)


def test_a_task_that_kills_every_worker_is_an_error(client, dask, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with dask(), pytest.raises(KilledWorker):
        list(run_tasks(lambda *_: psutil.Process().kill(), 1, 0, None, ""))


def fails(capsys, address):
    with pytest.raises(SystemExit) as stop:
        main(["means", "--example", "wdbc", "--scheduler", address])
    (line,) = capsys.readouterr().err.splitlines()
    return stop.value.code, line


@pytest.mark.parametrize("accepts", [False, True])
def test_an_unreachable_scheduler_is_one_line(accepts):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if accepts:
            deaf.listen()
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        child = subprocess.run(
            [sys.executable, "-c", IMPATIENT, "means", "--scheduler", address],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True, text=True, timeout=60,
        )  # fmt: skip
    (line,) = child.stderr.splitlines()
    assert child.returncode == 1
    assert f"cannot reach a Dask scheduler at {address}" in line


def test_an_empty_address_starts_no_cluster(capsys):
    assert fails(capsys, "")[0] == 2


def test_without_dask_the_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'diffstat[dask]'" in fails(capsys, "never-used")[1]
