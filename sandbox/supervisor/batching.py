"""Run a job's steps in a child, batching the fast ones.

Waking the supervisor after each step costs more than a small case does. So after a fast step with
no output, the child receives several steps at once under one short timeout. If it exceeds that
or writes any output, a new child reruns the whole job without batching. Scores therefore do not
depend on batching, and no case can use another's time limit.

A step that needs a new child gets none when it is in a batch. The host gives such a step a batch
group only if it cannot affect the next.
"""

from collections.abc import Sequence
from typing import Any

from sandbox.wire.protocol import RESPONDED, Report, Step

MAX_BATCHABLE_SECONDS = 0.002  # seconds of CPU time
BATCH_CPU_SECONDS = 0.02
MAX_STARTUP_SECONDS = 0.01  # replaces MAX_BATCHABLE_SECONDS for a step that needs a new child
SECONDS_PER_AVOIDED_CHILD = 0.002  # added to a batch's timeout
MAX_BATCH_BYTES = 60_000  # of the requests in one batch


def run_steps(children: Any, steps: Sequence[Step], allow_batching: bool) -> list[Report]:
    reports: list[Report] = []
    while len(reports) < len(steps) and (not reports or reports[-1].termination == RESPONDED):
        batch = _select_batch(steps, reports) if allow_batching else []
        if len(batch) < 2:
            step = steps[len(reports)]
            if step.needs_new_child and reports:
                children.stop_child()
                children.start_child()
            reports.append(children.run_step(step))
        elif batch_reports := children.run_batch(batch, _compute_batch_timeout(batch)):
            reports += batch_reports
        else:
            children.stop_child()
            children.start_child()
            return run_steps(children, steps, allow_batching=False)
    return reports


def _compute_batch_timeout(batch: list[Step]) -> float:
    avoided_count = len(batch) if batch[0].needs_new_child else 0
    return BATCH_CPU_SECONDS + avoided_count * SECONDS_PER_AVOIDED_CHILD


def _select_batch(steps: Sequence[Step], reports: list[Report]) -> list[Step]:
    completed_count = len(reports)
    if (
        not (completed_count and steps[completed_count - 1].batch_group)
        or reports[-1].cpu_seconds
        > (MAX_STARTUP_SECONDS if steps[0].needs_new_child else MAX_BATCHABLE_SECONDS)
        or reports[-1].output
    ):
        return []
    batch, remaining_bytes = [], MAX_BATCH_BYTES
    for step in steps[completed_count:]:
        remaining_bytes -= len(step.request)
        if (
            remaining_bytes < 0
            or not step.batch_group
            or step.peer
            or step.needs_new_child != steps[0].needs_new_child
            or step.data not in (None, steps[completed_count - 1].data)
            or step.batch_group != steps[completed_count].batch_group
        ):
            break
        batch.append(step)
    return batch
