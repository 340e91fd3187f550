"""Time slices in real sandboxes: what is aborted, and that no result depends on it."""

from concurrent import futures
from functools import partial

import pytest

from benchmarks.synthetic import build_notebook
from judge.execution.time_budget import TimeBudgetExceeded, limit_sandbox_time
from judge.grading.grader import Grader
from judge.services.fair_queue import FairQueue
from tests.conftest import build_submission
from tests.services.test_fair_queue import block_worker

pytestmark = pytest.mark.native

SPEC = """
format: 1
file: double.py
function: double
limits: {time: 1s}
cases:
""" + "".join(f"  - {{name: case {x}, args: [{x}]}}\n" for x in range(3, 9))
BUSY_WAIT = """
import time
def use_cpu(seconds):
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        pass
"""
CORRECT_SOURCE = "def double(x):\n    return 2 * x\n"
LOOP_SOURCE = "def double(x):\n    while True:\n        pass\n"


def build_slow_source(statement, expression="2 * x"):
    return f"{BUSY_WAIT}\ndef double(x):\n    {statement}\n    return {expression}\n"


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=CORRECT_SOURCE)


@pytest.fixture
def queue():
    yield (queue := FairQueue(2))
    queue.close()


@pytest.mark.parametrize(
    "source",
    [
        LOOP_SOURCE,
        "while True:\n    pass\n",
        build_slow_source("time.sleep(1000)"),
        build_slow_source("use_cpu(0.06)"),  # no single case exceeds the budget
        build_slow_source("while x > 5: pass"),  # in a batch
    ],
    ids=["loop", "top-level loop", "sleep", "many cases", "batch"],
)
def test_budget_aborts_task_and_keeps_sandbox_usable(grade, challenge, source):
    assert grade(challenge, CORRECT_SOURCE).status == "passed"
    with pytest.raises(TimeBudgetExceeded), limit_sandbox_time(0.1):
        grade(challenge, source)
    assert grade(challenge, CORRECT_SOURCE).status == "passed"


def test_abort_at_any_sandbox_job_changes_no_later_result(grade, challenge):
    source = build_slow_source("use_cpu(0.004)", "x * x")
    submission, result, abort_count = build_submission(challenge, source), None, 0
    with Grader("native", 1) as grader:  # its diagnosis caches are empty
        while result is None:
            try:
                with limit_sandbox_time(0.002 + 0.004 * abort_count):
                    result = grader.grade_submission(challenge, submission)
            except TimeBudgetExceeded:
                abort_count += 1
    assert abort_count > 1
    assert result.diagnoses or result.example
    assert result == grade(challenge, source)


def test_shared_reference_run_is_not_charged_to_a_submission(grade, make_challenge):
    challenge = make_challenge(SPEC, reference=build_slow_source("use_cpu(0.05)"))
    with limit_sandbox_time(0.1):
        assert grade(challenge, CORRECT_SOURCE).status == "passed"


def test_loops_do_not_delay_short_job_and_lane_changes_no_result(queue, grade, challenge):
    release_event = block_worker(queue, "staff")
    sources = [build_slow_source("while x == 8: pass"), build_slow_source("use_cpu(0.05)")]
    slow_jobs = [
        queue.add_job(source, partial(grade, challenge, source), "double") for source in sources
    ]
    short_job = queue.add_job("ada", partial(grade, challenge, CORRECT_SOURCE), "double")
    assert short_job.result(30).status == "passed"
    assert not futures.wait([job.demotion for job in slow_jobs], 30).not_done
    assert not any(job.done() for job in slow_jobs)
    release_event.set()
    results = [job.result(60) for job in slow_jobs]
    assert [result.cases[-1].verdict for result in results] == ["timeout", "passed"]
    assert [result.score for result in results] == [
        grade(challenge, source).score for source in sources
    ]


def test_slice_grows_for_challenge_whose_typical_job_is_slow(queue, grade, challenge):
    task = partial(grade, challenge, build_slow_source("use_cpu(0.04)"))
    first_job = queue.add_job("ada", task, "double")
    assert first_job.result(30).status == "passed"
    assert not first_job.demotion.done()  # an idle queue runs a slow job only once
    queue.add_job("ada", lambda: None).result(30)  # the first job's time is now recorded
    release_event = block_worker(queue, "staff")
    assert queue.add_job("ben", task, "double").result(30).status == "passed"
    release_event.set()


def test_slow_correct_notebook_gets_full_score_in_long_lane(queue, grade, make_challenge):
    spec = "format: 1\nfile: lab.ipynb\ncases:\n  - {name: the slope, variable: slope}\n"
    challenge = make_challenge(spec, **{"reference.ipynb": build_notebook("slope = 2.5")})
    notebook = build_notebook(BUSY_WAIT, "use_cpu(0.3)", "slope = 5 / 2")
    release_event = block_worker(queue, "staff")
    job = queue.add_job("ada", partial(grade, challenge, notebook), "lab")
    job.demotion.result(30)
    release_event.set()
    assert job.result(30).status == "passed"
    assert job.result() == grade(challenge, notebook)
