"""The resampling engine and its draws."""

import sys
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pytest
from tables import split, table

import diffstat as ds
from diffstat._interrupt import checkpoint
from diffstat.resampling import progress, run_tasks
from diffstat.study import Study


def study(y, Z=None, pairs=None):
    return Study(
        np.zeros((len(y), 1)), y, np.empty((len(y), 0)) if Z is None else Z, pairs
    )


def test_each_task_has_its_own_seed():
    draws = [
        list(run_tasks(lambda _, rng: rng.random(), 20, 7, jobs, "")) for jobs in (1, 2)
    ]
    assert draws[0] == draws[1]
    assert len(set(draws[0])) == 20


def test_a_failure_stops_the_other_tasks():
    started, ended = threading.Event(), threading.Event()

    def task(k, _):
        if k == 0:
            started.wait(30)
            raise KeyError("first")
        started.set()
        try:
            for _ in range(6000):
                checkpoint()
                time.sleep(0.01)
        finally:
            ended.set()

    with pytest.raises(KeyError, match="first"):
        list(run_tasks(task, 2, 0, 2, ""))
    assert ended.wait(30)


def test_tasks_wait_for_a_slow_consumer():
    started = []
    for k in run_tasks(lambda k, _: started.append(k) or k, 30, 0, 3, ""):
        time.sleep(0.005)
        assert len(started) <= k + 6
    assert sorted(started) == list(range(30))


def test_threads_run_at_once_and_then_end():
    barrier = threading.Barrier(3, timeout=30)

    def task(*_):
        barrier.wait()
        return threading.current_thread()

    threads = set(run_tasks(task, 3, 0, 3, ""))
    assert len(threads) == 3
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()


def test_nested_and_sequential_calls_stay_on_their_thread():
    def stays(*_):
        threads = run_tasks(lambda *_: threading.get_ident(), 4, 0, 2, "")
        return set(threads) == {threading.get_ident()}

    assert not stays()
    assert all(list(run_tasks(stays, 2, 0, 2, "")))
    with joblib.parallel_config(backend="sequential"):
        assert stays()


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_a_bar(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    list(run_tasks(lambda *_: None, 3, 0, 1, "Working"))
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_QUIET", 0)
    list(run_tasks(lambda *_: None, 3, 0, 1, "Working"))
    shown = capsys.readouterr().err
    assert "Working: " in shown
    assert ("\r" in shown) == terminal


def test_memory_does_not_grow_with_the_permutations():
    model, peaks = ds.DiffMeans(*split(table(p=1000))), []
    for count in (500, 500, 5000):
        tracemalloc.start()
        model.fit(n_permutations=count, n_jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_shuffles_and_folds_respect_pairs():
    rng = np.random.default_rng(0)
    order = rng.permutation(40)
    paired = study((order % 2).astype(bool), pairs=order // 2)
    labels = paired.exchange.shuffle(50, rng)
    assert all((np.bincount(paired.units, row) == 1).all() for row in labels)
    assert len(np.unique(labels, axis=0)) > 45
    fold = paired.exchange.folds(5, rng)
    assert len(set(zip(paired.units, fold, strict=True))) == 20
    assert (np.bincount(fold) == 8).all()


def test_shuffles_and_folds_respect_a_categorical_covariate():
    rng = np.random.default_rng(1)
    site = np.repeat([0, 1, 2], 40)
    y = rng.random(120) < np.array([0.2, 0.5, 0.8])[site]
    blocked = study(y, np.eye(3)[site][:, 1:])
    for row in blocked.exchange.shuffle(20, rng):
        np.testing.assert_array_equal(np.bincount(site, row), np.bincount(site, y))
    counts = np.zeros((2, 3, 4))
    np.add.at(counts, (y.astype(int), site, blocked.exchange.folds(4, rng)), 1)
    assert np.ptp(counts, axis=2).max() <= 1


def test_shuffles_keep_a_numeric_covariates_link_to_the_group():
    rng = np.random.default_rng(2)
    y = np.arange(300) < 100
    age = rng.standard_normal(300) + y
    labels = study(y, age[:, None]).exchange.shuffle(50, rng) == 1
    assert np.mean([age[row].mean() for row in labels]) == pytest.approx(
        age[y].mean(), abs=0.05
    )
