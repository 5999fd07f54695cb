import pytest

from dimbal.engine import Capacity, compute, fits_in_memory, memory, reserve_memory, run, task, together
from tests.tables import Claiming

ONE_WORKER = Capacity(workers=1, threads=4, worker_memory=8 * 10**9)
THREE_WORKERS = Capacity(workers=3, threads=12, worker_memory=8 * 10**9)
ROOM = memory.room(ONE_WORKER, memory.WORK)


def fit_all(sizes, capacity):
    """The most fits that held their rows at once, and the threads that each was given."""
    holding, peak = [], 0

    async def fit(size):
        nonlocal peak
        async with reserve_memory(int(size)) as thread_share:
            holding.append(size)
            peak = max(peak, len(holding))
            threads = await compute(task("fit", int, await thread_share()))
            holding.remove(size)
        return threads

    threads = run(together(map(fit, sizes)), Claiming(capacity))
    return peak, threads


def test_small_fits_all_run_at_once_with_a_thread_each():
    assert fit_all([10**6] * 20, ONE_WORKER) == (20, [1] * 20)


@pytest.mark.parametrize("share", [0.2, 0.3, 0.45, 0.6])
def test_large_fits_take_turns_within_the_memory_and_the_threads(share):
    peak, _ = fit_all([share * ROOM] * 9, ONE_WORKER)
    assert peak == min(int(1 / share), ONE_WORKER.threads)


def test_fits_that_one_worker_could_be_given_must_fit_on_it():
    assert fit_all([0.6 * ROOM] * 3, THREE_WORKERS)[0] == 1
    assert fit_all([0.6 * ROOM] * 3, Capacity(3, 3, THREE_WORKERS.worker_memory))[0] == 3


def test_a_fit_too_large_for_its_share_runs_alone_with_one_workers_threads():
    assert fit_all([9 * ROOM] * 2, THREE_WORKERS) == (1, [4, 4])


def test_fits_that_start_together_divide_the_threads():
    assert fit_all([0.3 * ROOM] * 2, ONE_WORKER) == (2, [2, 2])


def test_a_failed_fit_gives_its_room_back():
    async def fit(text):
        try:
            async with reserve_memory(ROOM):
                return await compute(task("fit", int, text))
        except ValueError:
            return None

    assert run(together([fit("bad"), fit("7")]), Claiming(ONE_WORKER)) == [None, 7]


def test_data_fits_by_the_memory_of_all_workers():
    async def fits():
        return fits_in_memory(2 * memory.room(ONE_WORKER, memory.TABLE))

    assert not run(fits(), Claiming(ONE_WORKER))
    assert run(fits(), Claiming(THREE_WORKERS))
