import threading
from concurrent.futures import ThreadPoolExecutor

from lonlab._base.caching import cached_property


def test_instances_compute_concurrently_and_once():
    barrier = threading.Barrier(2, timeout=20)

    class Waiter:
        @cached_property
        def arrival_index(self):
            return barrier.wait()

    waiters = [Waiter(), Waiter()]
    with ThreadPoolExecutor(2) as pool:
        indices = list(pool.map(lambda waiter: waiter.arrival_index, waiters))
    assert sorted(indices) == [0, 1]
    assert [waiter.arrival_index for waiter in waiters] == indices
