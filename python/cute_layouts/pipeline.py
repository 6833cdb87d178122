"""The barrier that a kernel needs to name before it gets to its layouts."""

import dataclasses

__all__ = ["NamedBarrier"]


@dataclasses.dataclass(frozen=True)
class NamedBarrier:
    """A barrier for some of a block's threads. It never waits, since one thread runs.

    >>> epilogue = pipeline.NamedBarrier(barrier_id=1, num_threads=128)
    >>> epilogue.arrive_and_wait()
    >>> epilogue.num_threads
    128
    """

    barrier_id: int
    num_threads: int

    def arrive(self) -> None: ...

    def arrive_and_wait(self) -> None: ...
