"""The framing between the host, the supervisor and a child. `messages` defines the payloads.

The host sends a job: a list of steps for one new child. The supervisor forwards them in order
(see `sandbox.supervisor.batching`), and returns a report for each step that started.
"""

import math
from collections.abc import Callable, Sequence
from struct import Struct
from typing import NamedTuple

from sandbox.wire.data_sets import DataSet

# Termination reasons, decided only by the supervisor. Any but RESPONDED ends the job.
(
    RESPONDED,
    RESPONDED_AND_EXITED,
    CRASHED,
    CPU_TIMEOUT,
    WALL_TIMEOUT,
    PROTOCOL_VIOLATION,
    TOO_MANY_FILES,
    TOO_MANY_THREADS,
    PREEMPTED,
) = range(9)

# A frame between supervisor and child: one of these frame types, a length, and that many bytes.
FRAME = Struct("<BI")
READY, REQUEST, RESPONSE, FINAL_RESPONSE, PROGRESS, BATCHED_REQUEST, PRELOAD = range(7)

CHANNEL_FDS = (62, 63)  # in a child and in its peer: the pipes from and to the other

MAX_OUTPUT = 8192  # bytes of output kept for each step
PRELOAD_SECONDS = 90  # for importing the package modules that one program references

_REPORT_COUNT = Struct("<I")
_JOB_HEADER = Struct("<I?")
_STEP_HEADER = Struct("<IIdIdBB??d")
_REPORT_HEADER = Struct("<BdiIII?")

ByteReader = Callable[[int], bytes]


class Step(NamedTuple):
    request: bytes
    cpu_seconds: float
    max_response_bytes: int
    total_cpu_seconds: float = 0  # each PROGRESS frame renews `cpu_seconds`, up to this total
    batch_group: int = 0  # consecutive steps with the same non-zero value may be batched
    references: bytes = b""  # of a job's first step: see `module_resolution.resolve_modules`
    data: DataSet | None = None  # replaces the data files, until another step does
    peer: "Step | None" = None  # runs in the peer child at the same time; `request` may be empty
    needs_new_child: bool = False  # whether to replace a child that has run an earlier step
    budget_seconds: float = math.inf  # of a job's first step: CPU and sleep time until PREEMPTED


class Report(NamedTuple):
    termination: int
    cpu_seconds: float
    last_statement: int  # the index in the last PROGRESS frame, or -1
    response: bytes
    output: bytes  # one byte more than MAX_OUTPUT means that it was truncated
    trace: bytes  # the faulthandler traceback after a crash or a timeout
    peer: "Report | None" = None  # for a step that has a peer step


def merge_reports(report: Report, peer_report: Report) -> Report:
    """Attach `peer_report`. If only the peer ended the job, the step takes its termination."""
    if report.termination > RESPONDED_AND_EXITED:
        return report._replace(peer=peer_report)
    termination = max(report.termination, peer_report.termination)
    return report._replace(termination=termination, peer=peer_report)


def compute_wall_timeout(step: Step) -> float:
    """Return the wall-clock timeout of `step` in seconds, which applies whatever its CPU usage."""
    peer_seconds = step.peer.cpu_seconds if step.peer else 0
    return 30 * (max(step.cpu_seconds, step.total_cpu_seconds) + peer_seconds) + 30


def pack_job(steps: Sequence[Step], previous_steps: Sequence[Step]) -> bytes:
    """Most jobs differ from the previous one only in their first step, so only that is sent."""
    sent_steps = steps[:1] if steps[1:] == previous_steps[1:] else steps
    chunks = [_JOB_HEADER.pack(len(sent_steps), len(sent_steps) < len(steps))]
    for step in sent_steps:
        chunks += _pack_step(step)
    return b"".join(chunks)


def _pack_step(step: Step) -> list[bytes]:
    key = step.data.key.encode() if step.data else b""
    header = _STEP_HEADER.pack(
        len(step.request),
        len(step.references),
        step.cpu_seconds,
        step.max_response_bytes,
        step.total_cpu_seconds,
        step.batch_group,
        len(key),
        bool(step.peer),
        step.needs_new_child,
        step.budget_seconds,
    )
    peer_chunks = _pack_step(step.peer) if step.peer else []
    return [header, step.request, step.references, key, *peer_chunks]


def read_job(read: ByteReader, previous_steps: list[Step]) -> list[Step]:
    count, reuses_previous = _JOB_HEADER.unpack(read(_JOB_HEADER.size))
    steps = [_read_step(read) for _ in range(count)]
    return steps + previous_steps[1:] if reuses_previous else steps


def _read_step(read: ByteReader) -> Step:
    (
        request_size,
        references_size,
        cpu_seconds,
        max_response_bytes,
        total_cpu_seconds,
        batch_group,
        key_size,
        has_peer,
        needs_new_child,
        budget_seconds,
    ) = _STEP_HEADER.unpack(read(_STEP_HEADER.size))
    return Step(
        read(request_size),
        cpu_seconds,
        max_response_bytes,
        total_cpu_seconds,
        batch_group,
        read(references_size),
        DataSet(read(key_size).decode()) if key_size else None,
        _read_step(read) if has_peer else None,
        needs_new_child,
        budget_seconds,
    )


def pack_reports(reports: Sequence[Report]) -> list[bytes]:
    headers, bodies = [_REPORT_COUNT.pack(len(reports))], list[bytes]()
    for termination, cpu_seconds, last_statement, response, output, trace, peer in reports:
        sizes = len(response), len(output), len(trace)
        headers.append(
            _REPORT_HEADER.pack(termination, cpu_seconds, last_statement, *sizes, peer is not None)
        )
        bodies += response, output, trace
        if peer:
            bodies += pack_reports([peer])
    return headers + bodies


def read_reports(read: ByteReader) -> list[Report]:
    headers = _REPORT_HEADER.iter_unpack(
        read(_REPORT_COUNT.unpack(read(_REPORT_COUNT.size))[0] * _REPORT_HEADER.size)
    )
    reports = []
    for termination, seconds, statement, size, output_size, trace_size, has_peer in headers:
        response = read(size)
        output = read(output_size) if output_size else b""
        trace = read(trace_size) if trace_size else b""
        peer = read_reports(read)[0] if has_peer else None
        reports.append(Report(termination, seconds, statement, response, output, trace, peer))
    return reports


def make_exact_reader(read: ByteReader) -> ByteReader:
    """Make a buffered stream's `read` raise at the end of the stream."""

    def read_exactly(size: int) -> bytes:
        data = read(size) if size else b""
        if len(data) < size:
            raise EOFError
        return data

    return read_exactly
