"""Tasks that outlive their requests, of which one owner's run one after another."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable

Task = asyncio.Task[None]


class OrderedTasks:
    def __init__(self) -> None:
        self._waiting: set[Task] = set()
        self._newest: dict[Hashable, Task] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def newest(self, owner: Hashable) -> Task | None:
        return self._newest.get(owner)

    def start(
        self, owner: Hashable, work: Callable[[Task | None], Coroutine[object, object, None]]
    ) -> Task:
        """`work` is given the owner's previous task, which it has to wait for."""
        task = asyncio.create_task(work(self.newest(owner)))
        self._waiting.add(task)
        self._newest[owner] = task

        def forget(_: object) -> None:
            self._waiting.remove(task)
            if self._newest.get(owner) is task:
                del self._newest[owner]

        task.add_done_callback(forget)
        return task

    async def close(self, seconds: float) -> None:
        """Wait this long for the tasks, and then cancel the rest."""
        if self._waiting:
            _, left = await asyncio.wait(self._waiting, timeout=seconds)
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
