"""How many threads a fit uses, and what it leaves of BLAS's own limits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import LibController, ThreadpoolController

from diffstat.resampling import process_wide, run_tasks


def limits(pools):
    return {pool.num_threads for pool in pools.lib_controllers}


class PerThreadLibrary(LibController):
    """Like MKL, it has a limit for each thread that calls it."""

    user_api, internal_api, prefix, filepath = "blas", "mock", "mock", "mock"

    def __init__(self):
        self.local = threading.local()

    def get_num_threads(self):
        return getattr(self.local, "limit", 4)

    def set_num_threads(self, num_threads):
        self.local.limit = num_threads

    def get_version(self):
        return None


@pytest.fixture(params=["installed", "per thread"])
def pools(request, monkeypatch):
    pools = ThreadpoolController().select(user_api="blas")
    if request.param == "per thread":
        pools.lib_controllers = [PerThreadLibrary()]
        monkeypatch.setattr(process_wide, "_thread_pools", lambda: pools)
    if limits(pools) <= {1}:
        pytest.skip("BLAS has one thread already")
    return pools


def test_each_worker_is_limited(pools):
    before = limits(pools)
    assert list(run_tasks(lambda *_: limits(pools), 4, 0, 2, "")) == 4 * [{1}]
    assert limits(pools) == before


def test_overlapping_fits_restore_the_limits(pools):
    before = limits(pools)
    # The first to start is the first to end, and its thread lives on.
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        runs = {
            thread: run_tasks(lambda *_: limits(pools), 2, 0, 1, "")
            for thread in (first, second)
        }
        for thread, run in runs.items():
            assert thread.submit(next, run).result() == {1}
        for thread, run in runs.items():
            assert thread.submit(list, run).result() == [{1}]
        for thread in runs:
            assert thread.submit(limits, pools).result() == before
    assert limits(pools) == before


def test_the_users_own_limit_is_restored(pools):
    with pools.limit(limits=3):
        assert list(run_tasks(lambda *_: limits(pools), 2, 0, 2, "")) == [{1}, {1}]
        assert limits(pools) == {3}


def stays_on_its_thread(n_jobs=None):
    threads = run_tasks(lambda *_: threading.get_ident(), 4, 0, n_jobs, "")
    return set(threads) == {threading.get_ident()}


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)


@pytest.mark.usefixtures("cores")
@pytest.mark.parametrize("config", [{}, {"backend": "threading"}])
def test_joblibs_n_jobs_is_the_default(config):
    with joblib.parallel_config(**config):
        assert not stays_on_its_thread()
    with joblib.parallel_config(n_jobs=1, **config):
        assert stays_on_its_thread()
        assert not stays_on_its_thread(2)
        assert not stays_on_its_thread(-1)


@pytest.mark.usefixtures("cores")
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_fit_in_joblibs_worker_uses_one_thread(backend):
    calls = map(joblib.delayed(stays_on_its_thread), [None, 2])
    assert joblib.Parallel(2, backend)(calls) == [True, False]
