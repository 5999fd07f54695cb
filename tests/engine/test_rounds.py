"""Errors among algorithms that run together, and what a run leaves behind."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  (so that both BLAS libraries are there from the start)
from threadpoolctl import threadpool_info, threadpool_limits

from dimbal.engine import Once, compute, in_step, persist, run, task, together
from dimbal.engine.backends import Cluster, Threads
from dimbal.errors import DataError, UnavailableError
from tests.tables import finish


@pytest.fixture(params=["threads", "cluster"])
def backend(request):
    return Threads() if request.param == "threads" else Cluster(request.getfixturevalue("client"))


class Counting(Threads):
    """Fails its first graphs with the errors given."""

    def __init__(self, *errors):
        super().__init__(parallel=False)
        self.errors, self.graphs = list(errors), 0

    def execute(self, values, fetch):
        self.graphs += 1
        if self.errors:
            raise self.errors.pop()
        return super().execute(values, fetch)


def checked(number):
    if number < 0:
        raise DataError(f"bad {number}")
    return number


async def total(*numbers):
    """A round for each number."""
    return sum([await compute(task("test", checked, number)) for number in numbers])


async def caught(algorithm):
    try:
        return await algorithm
    except DataError as error:
        return f"{error}, then {await total(7)}"


def test_each_error_is_raised_in_the_algorithm_that_awaited_it(backend):
    work = [total(1, 2, 3), caught(total(-1)), total(4), caught(total(5, -2)), caught(total(-3)), total()]
    assert run(together(work), backend) == [6, "bad -1, then 7", 4, "bad -2, then 7", "bad -3, then 7", 0]


def test_all_that_await_one_failing_task_see_its_error(backend):
    shared = task("test", checked, -1)
    work = [caught(compute(shared)), total(2), caught(persist(shared))]
    assert run(together(work), backend) == ["bad -1, then 7", 2, "bad -1, then 7"]


def test_an_error_passes_out_through_nested_groups_until_it_is_caught(backend):
    inner = together([total(1, 1), together([total(2), caught(total(-1))])])
    stopped = together([total(3, 3, 3), total(3, -2)])
    found = run(together([total(4, 4, 4), inner, caught(stopped)]), backend)
    assert found == [12, [2, [2, "bad -1, then 7"]], "bad -2, then 7"]


def test_all_that_wait_for_failing_work_see_its_error(backend):
    once = Once()
    work = [caught(once("key", lambda: total(1, -1))) for _ in range(3)]
    assert run(together([*work, total(5)]), backend) == [*["bad -1, then 7"] * 3, 5]


def test_work_that_is_stopped_with_its_group_falls_to_the_next_that_waits(backend):
    once = Once()
    stopped = together([once("key", lambda: total(1, 2, 3)), total(-1)])
    found = run(together([caught(stopped), once("key", lambda: total(1, 2, 3))]), backend)
    assert found == ["bad -1, then 7", 6]


def test_algorithms_together_need_no_more_graphs_than_the_longest_alone():
    on = Counting()
    assert run(together([total(1, 2, 3), together([total(4), total(5, 6)])]), on) == [6, [4, 11]]
    run(total(1, 2, 3), alone := Counting())
    assert on.graphs <= alone.graphs


@pytest.mark.parametrize(("numbers", "most_graphs"), [([-1] * 64, 2), ([*[1] * 63, -1], 16)])
def test_an_error_that_nobody_catches_ends_the_run_after_few_graphs(numbers, most_graphs):
    on = Counting()
    with pytest.raises(DataError, match="bad -1"):
        run(together(map(total, numbers)), on)
    assert on.graphs <= most_graphs


def test_a_lost_cluster_is_not_asked_again():
    on = Counting(UnavailableError("no workers"))
    with pytest.raises(UnavailableError):
        run(together([total(1), together([total(2), total(3)])]), on)
    assert on.graphs == 1


def test_an_error_that_does_not_recur_is_not_lost():
    with pytest.raises(RuntimeError, match="stop"):
        run(together([total(1), total(2)]), Counting(RuntimeError("stop")))


async def two_phases(number, warm_up, section="warm-up"):
    async with in_step(section):
        await total(*warm_up)
    return await compute(task("pass", checked, number))


class Recording(Threads):
    """Notes which numbers' passes shared each graph."""

    def __init__(self):
        super().__init__(parallel=False)
        self.passes = []

    def execute(self, values, fetch):
        if numbers := [value.args[0] for value in values if value.name == "pass"]:
            self.passes.append(numbers)
        return super().execute(values, fetch)


@pytest.mark.parametrize("lengths", [(1, 3, 5), (5, 3, 1), (2, 5, 2)])
def test_algorithms_in_step_share_the_pass_after_their_section(lengths):
    first, *others = (two_phases(number, [1] * length) for number, length in enumerate(lengths))
    assert run(together([first, together(others)]), on := Recording()) == [0, [1, 2]]
    assert on.passes == [[0, 1, 2]]


def test_a_section_holds_up_only_its_own_algorithms():
    run(together([two_phases(0, [1] * 5), two_phases(1, [1], section="other")]), on := Recording())
    assert on.passes == [[1], [0]]


def test_an_algorithm_that_fails_or_is_stopped_in_a_section_holds_up_no_other():
    stopped = together([two_phases(1, [1] * 99), total(1, -2)])
    work = [two_phases(0, [1]), caught(two_phases(2, [1, -1])), caught(stopped)]
    assert finish(together(work)) == [0, "bad -1, then 7", "bad -2, then 7"]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def set_blas_threads(count):
    """From a thread that then ends, and so cannot keep threadpoolctl's control of the limit."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, count, "blas")


@pytest.fixture
def two_blas_threads():
    before = max(blas_threads())
    set_blas_threads(2)
    yield
    set_blas_threads(before)


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_runs_ends(two_blas_threads):
    first_started, second_started = threading.Event(), threading.Event()

    async def first():
        first_started.set()
        second_started.wait(60)

    async def second(earlier):
        second_started.set()
        earlier.result(60)
        return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(finish, first())
        first_started.wait(60)
        during = finish(second(earlier))
    assert (during, blas_threads()) == ({1}, {2})


def test_after_a_run_any_thread_can_set_the_blas_limit(two_blas_threads):
    finish(total(1))
    set_blas_threads(1)
    assert blas_threads() == {1}
