"""Running tasks in threads, each of which waits on a worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from drcompile.measure.workers.client import ForkServers

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, servers: ForkServers
) -> list[Result]:
    """Apply `work` to each item, and return the results in order.

    On an error or Ctrl-C the workers are killed first, which frees the waiting threads.
    """
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            servers.__exit__()
            raise
    return [future.result() for future in futures]
