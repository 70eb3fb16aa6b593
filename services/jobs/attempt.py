"""What an attempt needs next. Reports may come twice and in any order, and each task is asked for once."""

from collections.abc import Collection
from dataclasses import dataclass

from bornage_services.runtime import keys
from bornage_services.v1.events_pb2 import (
    STEP_GEOREFERENCING,
    STEP_INGESTION,
    STEP_JOINING,
    STEP_MATCHING,
    STEP_PLANNING,
    STEP_VECTORIZATION,
    Step,
    Task,
)
from bornage_services.v1.jobs_pb2 import Progress
from bornage_services.v1.records_pb2 import Placement, Plan


@dataclass
class _Tiles:
    lacking: set[tuple[Step.ValueType, int]]
    """Steps and tiles."""
    count: int


class Attempt:
    """Tracks how far an attempt is. A method that is told of a change returns the tasks that follow."""

    def __init__(self, task: Task) -> None:
        self.task = Task(job_id=task.job_id, attempt=task.attempt)
        self.sheet_count: int | None = None
        self._is_planning, self._next, self._first_step = False, 0, STEP_INGESTION
        self._in_flight: dict[int, _Tiles | None] = {}
        self._ended: dict[int, bool] = {}
        self._ended_before: dict[int, int] = {}
        self._must_place = False
        self._blocks_left: dict[int, set[int]] = {}
        """For each block that is not joined yet, the blocks that it still waits for."""

    @property
    def load(self) -> int:
        """How many of the coordinator's slots it takes."""
        return len(self._in_flight) + self._is_planning

    @property
    def waits(self) -> bool:
        """Whether it could use another slot."""
        if self.sheet_count is None:
            return not self._is_planning
        return len(self._in_flight) + len(self._ended) < self.sheet_count

    @property
    def is_busy(self) -> bool:
        """Whether a task has been asked for and is not done."""
        return bool(self.load) or not self.waits

    @property
    def overtaken(self) -> int:
        """By how many others the slowest sheet under way has been."""
        return max((len(self._ended) - self._ended_before[sheet] for sheet in self._in_flight), default=0)

    def begin_next(self) -> Task:
        """Return the task that takes one more slot: planning, or the first of the next sheet."""
        if self.sheet_count is None:
            self._is_planning = True
            return keys.at(self.task, STEP_PLANNING)
        while self._next in self._in_flight or self._next in self._ended:
            self._next += 1
        self._in_flight[self._next], self._ended_before[self._next] = None, len(self._ended)
        return keys.at(self.task, self._first_step, self._next)

    def planned(self, plan: Plan) -> list[Task]:
        """Note the plan. With no sheets to trace, the last task is due at once."""
        self.sheet_count, self._first_step, self._is_planning = len(plan.sheets), plan.first_step, False
        self._must_place = plan.has_blocks
        return [] if plan.sheets else self._final_tasks()

    def is_open(self, sheet: int) -> bool:
        """Return whether a sheet is one of the plan's and has not ended."""
        return 0 <= sheet < (self.sheet_count or 0) and sheet not in self._ended

    def tiled(self, sheet: int, tile_count: int, done: Collection[str] = ()) -> list[Task]:
        """Note that a sheet's tiles are stored.

        `done` may hold the keys of outputs that are there already.
        """
        if not self.is_open(sheet) or self._in_flight.get(sheet):
            return []
        tasks = [
            keys.at(self.task, step, sheet, tile) for tile in range(tile_count) for step in keys.TILE_STEPS
        ]
        lacking = [task for task in tasks if keys.output(task) not in done]
        self._in_flight[sheet] = _Tiles({(task.step, task.tile) for task in lacking}, len(tasks))
        self._ended_before[sheet] = len(self._ended)
        return lacking or [keys.at(self.task, STEP_VECTORIZATION, sheet)]

    def tile_done(self, task: Task) -> list[Task]:
        """Note that one step is done with one tile."""
        tiles = self._in_flight.get(task.sheet)
        if not tiles or (task.step, task.tile) not in tiles.lacking:
            return []
        tiles.lacking.remove((task.step, task.tile))
        return [] if tiles.lacking else [keys.at(task, STEP_VECTORIZATION)]

    def sheet_ended(self, sheet: int, *, failed: bool) -> list[Task]:
        """Note that a sheet is traced or has failed."""
        if not self.is_open(sheet):
            return []
        self._in_flight.pop(sheet, None)
        self._ended_before.pop(sheet, None)
        self._ended[sheet] = failed
        return self._final_tasks() if len(self._ended) == self.sheet_count else []

    def placed(self, placement: Placement, done: Collection[str] = ()) -> list[Task]:
        """Note that all sheets have their georeferences, so that the blocks can be joined.

        `done` may hold the keys of outputs that are there already.
        """
        if not self._must_place or len(self._ended) != self.sheet_count:
            return []
        blocks = range(len(placement.blocks))
        left = {index for index in blocks if keys.output(self._block_task(index)) not in done}
        self._blocks_left = {
            index: left.intersection(placement.blocks[index].after) for index in sorted(left)
        }
        self._must_place = False
        return self._final_tasks()

    def block_joined(self, block: int) -> list[Task]:
        """Note that a block is joined."""
        if self._blocks_left.pop(block, None) is None:
            return []
        freed = [index for index, awaited in self._blocks_left.items() if awaited == {block}]
        for awaited in self._blocks_left.values():
            awaited.discard(block)
        return list(map(self._block_task, freed)) if self._blocks_left else self._final_tasks()

    def _block_task(self, block: int) -> Task:
        return keys.at(self.task, STEP_JOINING, tile=block)

    def _final_tasks(self) -> list[Task]:
        if self._blocks_left:
            return [self._block_task(index) for index, awaited in self._blocks_left.items() if not awaited]
        return [keys.at(self.task, STEP_GEOREFERENCING if self._must_place else STEP_MATCHING)]

    @property
    def stage(self) -> str:
        """The name of the step that the oldest unfinished work waits for."""
        if self.sheet_count is None:
            return keys.step_name(STEP_PLANNING)
        if not self._in_flight:
            return "queued" if self.waits else keys.step_name(self._final_tasks()[0].step)
        if not (tiles := next(iter(self._in_flight.values()))):
            return keys.step_name(self._first_step)
        return keys.step_name(min((step for step, _ in tiles.lacking), default=STEP_VECTORIZATION))

    def progress(self) -> Progress:
        """Return how far the attempt has come."""
        count, failed = self.sheet_count or 0, sum(self._ended.values())
        begun = sum(
            1 - (len(each.lacking) + 1) / (each.count + 1) for each in self._in_flight.values() if each
        )
        share = (len(self._ended) + begun) / max(count, 1)
        return Progress(
            sheet_count=count,
            traced_count=len(self._ended) - failed,
            failed_count=failed,
            share=share,
            stage=self.stage,
            blocks_left=len(self._blocks_left),
        )
