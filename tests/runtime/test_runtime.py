import threading
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pellucid.runtime import deadline, jit, lanes
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.progress import COMPILING, listening
from pellucid.runtime.threads import BLOCK_ROWS, Workers, row_blocks
from pellucid.runtime.writing import replacing


def test_lane_arithmetic_agrees_with_numpy(rng):
    @numba.njit
    def compute(x, out, sums):
        for row in range(len(x)):
            a = lanes.load(x, row)
            lanes.store(out[0], row, lanes.exp(a))
            lanes.store(out[1], row, lanes.log(a * a))
            lanes.store(out[2], row, lanes.if_greater(a, 1, lanes.maximum(2 - a, -3), 1 / a))
            sums[row] = lanes.total(a) + lanes.largest(a)

    x = rng.uniform(-35, 35, (500, 8)).astype(np.float32)
    out, sums = lanes.zeros(3, 500), np.zeros(500)
    compute(x, out, sums)
    assert out.ctypes.data % 64 == 0
    assert_allclose(out[0], np.exp(x.clip(-30, 30)), rtol=3e-6)
    assert_allclose(out[1], np.log(x * x), rtol=1e-6, atol=1e-7)
    assert_allclose(out[2], np.where(x > 1, np.maximum(2 - x, -3), 1 / x), rtol=1e-6)
    assert_allclose(sums, x.sum(axis=1) + x.max(axis=1), atol=1e-4)


def test_the_other_intrinsics_give_known_answers():
    @numba.njit
    def compute(sums, source):
        lanes.prefetch(sums, 10**6)
        lanes.add_scaled_four(sums, 1, 2.0, source, 2)
        chosen = lanes.choose(sums[0] == 1, 5, 6), lanes.choose(sums[0] == 0, 5, 6)
        return chosen, lanes.lowest_bit(40), lanes.popcount(-2)

    assert compute(sums := np.ones(9), np.arange(6.0)) == ((5, 6), 3, 63)
    assert sums.tolist() == [1, 5, 7, 9, 11, 1, 1, 1, 1]


def test_a_kernel_with_nowhere_to_cache_still_runs_and_reports_compiling(caplog):
    jit._say_unsaved.cache_clear()
    namespace, stages = {}, []
    exec("def double(x): return 2 * x", namespace)  # it has no file to keep a cache beside
    with listening(lambda stage, _: stages.append(stage)), deadline.stopwatch():
        assert jit.kernel(namespace["double"])(21) == 42
    assert stages == [COMPILING]
    assert "no folder is writable" in caplog.text


def test_kernels_count_no_references():
    with pytest.raises(numba.TypingError, match="NRT"):
        jit.kernel(lambda size: np.empty(size).size)(1)
    assert numba.types.Function.get_call_type is jit._call_type  # others compile as ever


def test_a_watch_that_starts_during_a_compilation_still_leaves_out_the_next(monkeypatch):
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=iter([0, 1, 9, 10]).__next__))
    watch = deadline.Stopwatch()
    for event in (watch.on_end, watch.on_start, watch.on_end):
        event(None)
    assert watch.seconds == 2


@pytest.mark.parametrize("rows", [0, 1, BLOCK_ROWS, BLOCK_ROWS + 1, 10**6])
def test_blocks_cover_the_rows_once(rows):
    starts, stops = np.array(row_blocks(rows)).T
    assert [*starts, rows] == [0, *stops]
    assert (stops - starts).max() <= BLOCK_ROWS


def test_workers_run_side_by_side_keep_the_order_and_leave_no_thread():
    before, meeting = set(threading.enumerate()), threading.Barrier(3, timeout=30)
    with Workers(3) as workers:
        assert workers.map(lambda item: (meeting.wait(), item)[1], range(9)) == list(range(9))
        with pytest.raises(ZeroDivisionError):
            workers.map(lambda item: 1 / item, [3, 2, 1, 0])
    assert set(threading.enumerate()) <= before


def test_a_stage_gets_its_share_of_the_time_that_is_left():
    watch = SimpleNamespace(seconds=2.0)
    deadline = Deadline(watch, 10.0)
    deadline.allow(0.5)
    watch.seconds = 5.9
    assert (deadline.passed(), deadline.was_reached) == (False, False)
    watch.seconds = 6.0
    assert deadline.passed()
    deadline.allow(1.0)
    assert (deadline.passed(), deadline.was_reached) == (False, True)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="kept.txt") as caught, replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert caught.value.filename == str(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_work_that_shares_out_more_work_does_not_wait_on_itself():
    both_busy = threading.Barrier(2)

    def total(start):
        both_busy.wait(30)
        return sum(workers.map(abs, [start, -1, -2]))

    with Workers(2) as workers:
        assert workers.map(total, [10, 20]) == [13, 23]
