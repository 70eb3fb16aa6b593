from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from bornage_services.jobs.attempt import Attempt
from bornage_services.runtime import keys
from bornage_services.v1.events_pb2 import (
    STEP_GEOREFERENCING,
    STEP_INGESTION,
    STEP_JOINING,
    STEP_MATCHING,
    STEP_PLANNING,
    STEP_VECTORIZATION,
    Task,
)
from bornage_services.v1.records_pb2 import Placement, Plan


@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=6),
    st.integers(1, 3),
    st.none() | st.lists(st.integers(0, 2), max_size=6),
    st.randoms(use_true_random=False),
)
def test_each_task_is_ordered_once_however_reports_come(tile_counts, places, fronts_taken, rng):
    placement, fronts = Placement(), []
    for index, count in enumerate(fronts_taken or ()):
        placement.blocks.add(after=[fronts.pop() for _ in fronts[:count]])
        fronts.append(index)
    attempt, ordered, pending, heard, failed = Attempt(Task(job_id="j", attempt=1)), [], [], [], set()

    def hear(task):
        if task.step == STEP_PLANNING:
            plan = Plan(sheets=[{}] * len(tile_counts), first_step=STEP_INGESTION)
            plan.has_blocks = fronts_taken is not None
            return attempt.planned(plan) if attempt.sheet_count is None else []
        if task.step == STEP_GEOREFERENCING:
            return attempt.placed(placement)
        if task.step == STEP_JOINING:
            return attempt.block_joined(task.tile)
        if task.step == STEP_VECTORIZATION or task.sheet in failed:
            return attempt.sheet_ended(task.sheet, failed=task.sheet in failed)
        if task.step == STEP_INGESTION:
            return attempt.tiled(task.sheet, tile_counts[task.sheet])
        return attempt.tile_done(task)

    shares = []
    while not (ordered and ordered[-1].step == STEP_MATCHING):
        new = []
        while attempt.waits and attempt.load < places:
            new.append(attempt.begin_next())
        if not new:
            heard.append(task := pending.pop(rng.randrange(len(pending))))
            if task.step in keys.TILE_STEPS and rng.random() < 0.1:
                failed.add(task.sheet)
            new = hear(task)
            assert hear(rng.choice(heard)) == []
        ordered, pending = ordered + new, pending + new
        joined = {task.tile for task in heard if task.step == STEP_JOINING}
        if any(task.step == STEP_GEOREFERENCING for task in heard):
            ready = {index for index, block in enumerate(placement.blocks) if joined.issuperset(block.after)}
            assert {task.tile for task in ordered if task.step == STEP_JOINING} == ready
        shares.append(attempt.progress().share)
        assert attempt.load <= places

    assert set(Counter(task.SerializeToString() for task in ordered).values()) == {1}
    for sheet in set(range(len(tile_counts))) - failed:
        own = [task.step for task in heard if task.sheet == sheet and task.step in keys.SHEET_STEPS]
        assert (own[0], len(own), own[-1]) == (STEP_INGESTION, 2 + 3 * tile_counts[sheet], STEP_VECTORIZATION)
    assert [task.step for task in heard].count(STEP_JOINING) == len(placement.blocks)
    assert (shares[-1], shares) == (1, sorted(shares))
