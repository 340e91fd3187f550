"""Time commands and format the results as table rows."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

JOB_COUNT = 2
JUDGE_EXECUTABLE = shutil.which("judge", path=Path(sys.executable).parent) or "judge"
# As on a user's machine, bytecode is cached. pytest loads none of this project's test plugins.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
}
ENVIRONMENT["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


class ResultRow(NamedTuple):
    label: str
    measured: str
    ratio: str = ""
    target: str = ""
    is_target_met: bool | None = None


class CommandMeasurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    exit_code: int
    cpu_seconds: float


def measure_command(
    *command: object,
    allowed_exit_codes: tuple[int, ...] = (0,),
    cwd: Path | None = None,
    **environment: str,
) -> CommandMeasurement:
    start_time = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT | environment,
        cwd=cwd,
    )
    stderr = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = (
        time.perf_counter() - start_time,
        os.waitstatus_to_exitcode(status),
    )
    if process.returncode not in allowed_exit_codes:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{stderr.decode()[-2000:]}")
    return CommandMeasurement(
        seconds, usage.ru_maxrss / 1024, process.returncode, usage.ru_utime + usage.ru_stime
    )


def measure_median(
    operation: Callable[[], object], repeat_count: int, pause_seconds: float = 0
) -> float:
    """Return the median seconds after one warm-up run, sleeping `pause_seconds` before each."""
    samples = []
    for _ in range(repeat_count + 1):
        time.sleep(pause_seconds)
        start_time = time.perf_counter()
        operation()
        samples.append(time.perf_counter() - start_time)
    return statistics.median(samples[1:])


def format_duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def build_ratio_row(
    label: str, seconds: float, baseline_seconds: float, baseline_name: str, target: float
) -> ResultRow:
    ratio = seconds / baseline_seconds
    return ResultRow(
        label,
        format_duration(seconds),
        f"{ratio:.2f} x {baseline_name}",
        f"at most {target:g}",
        ratio <= target,
    )


def build_speedup_row(
    label: str, seconds: float, peer_seconds: float, peer_name: str, target: float
) -> ResultRow:
    speedup = peer_seconds / seconds
    return ResultRow(
        label,
        format_duration(seconds),
        f"{speedup:.1f} x the rate of {peer_name}",
        f"at least {target:g}",
        speedup >= target,
    )
