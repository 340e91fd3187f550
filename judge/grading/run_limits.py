"""The time and memory budget of top-level code: the spec's, or a multiple of the reference's."""

import math
from functools import partial

from judge import cache
from judge.grading.runner import MAX_DEFAULT_RUN_MEMORY, Runner
from judge.grading.session_run import RunLimits, SessionRun, SessionSetup, Variant
from judge.spec.parameters import draw_parameters
from judge.spec.settings import resolve_run_limits
from judge.submission.questions import QuestionSpan

_MINIMUM = RunLimits(10, 512 << 20)
_REFERENCE_DEFAULT = RunLimits(300, MAX_DEFAULT_RUN_MEMORY)
_TIME_FACTOR, _MEMORY_FACTOR = 5, 3
# Limits are rounded up to these, so that noise in the measurement rarely changes them.
_TIME_STEP, _MEMORY_STEP = 5, 256 << 20


def get_run_limits(runner: Runner, *, is_reference: bool = False) -> RunLimits:
    cpu_seconds, memory_bytes = resolve_run_limits(runner.challenge.spec)
    defaults = _REFERENCE_DEFAULT
    if not (is_reference or (cpu_seconds and memory_bytes)):
        key = (runner.challenge.name, runner.versions)
        defaults = runner.memoize(
            "run_limits",
            lambda: cache.get_or_compute("limits", key, RunLimits, partial(_derive_limits, runner)),
        )
    return RunLimits(
        cpu_seconds or defaults.cpu_seconds,
        memory_bytes or max(defaults.memory_bytes, runner.memory_bytes),
    )


def _derive_limits(runner: Runner) -> RunLimits:
    challenge = runner.challenge
    if not challenge.reference_file:
        return _MINIMUM
    setup = SessionSetup(
        runner,
        runner.build_author_program(challenge.reference_file),
        {"": QuestionSpan()},
        get_run_limits(runner, is_reference=True),
        draw_parameters(challenge, ""),
        seed=0,
        is_reference=True,
    )
    run = SessionRun(setup, Variant(is_hidden=True), {}, [""]).execute()
    peak_bytes = max((advance.peak_bytes for advance in run.advances.values()), default=0)
    cpu_seconds = math.ceil(_TIME_FACTOR * run.cpu_seconds / _TIME_STEP) * _TIME_STEP
    memory_bytes = math.ceil(_MEMORY_FACTOR * peak_bytes / _MEMORY_STEP) * _MEMORY_STEP
    return RunLimits(
        max(cpu_seconds, _MINIMUM.cpu_seconds),
        min(max(memory_bytes, _MINIMUM.memory_bytes), MAX_DEFAULT_RUN_MEMORY),
    )
