"""A limit on the total sandbox time of one task, whatever jobs it runs.

Unlike a case's time limit, a budget never produces a verdict. It aborts the task, which the caller
may run again without one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sandbox.wire import protocol
from sandbox.wire.protocol import Report, Step


class TimeBudgetExceeded(BaseException):
    """Not an `Exception`, so that no handler turns it into a result or a cache entry."""


@dataclass
class TimeBudget:
    seconds: float  # may be infinite, to measure `used_seconds` only
    used_seconds: float = 0.0

    @property
    def remaining_seconds(self) -> float:
        return self.seconds - self.used_seconds


current_budget: ContextVar[TimeBudget | None] = ContextVar("current_budget", default=None)


@contextmanager
def limit_sandbox_time(seconds: float) -> Iterator[TimeBudget]:
    """Make this thread's sandbox jobs raise TimeBudgetExceeded after `seconds` in total."""
    token = current_budget.set(budget := TimeBudget(seconds))
    try:
        yield budget
    finally:
        current_budget.reset(token)


def run_within_budget(
    run_job: Callable[[Sequence[Step]], list[Report]], steps: Sequence[Step]
) -> list[Report]:
    """Call `run_job`, and charge its CPU time to the current budget, if there is one."""
    budget = current_budget.get()
    if budget is None:
        return run_job(steps)
    if budget.remaining_seconds <= 0:
        raise TimeBudgetExceeded
    reports = run_job([steps[0]._replace(budget_seconds=budget.remaining_seconds), *steps[1:]])
    if any(report.termination == protocol.PREEMPTED for report in reports):
        raise TimeBudgetExceeded
    budget.used_seconds += sum(report.cpu_seconds for report in reports)
    return reports
