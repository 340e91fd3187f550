"""Prove that a running call can only time out, so that its time limit need not elapse.

The host requests this only for a function that has already timed out once. A `while` loop is
endless if it has no side effect and its variables repeat a state. Sums that it never reads may keep
growing. Any other loop runs to the time limit, so the verdict is the same with or without a proof.
"""

import ast
import math
import signal
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import FrameType, ModuleType
from typing import Any

import numpy

from sandbox.runtime.child import Child, Frame
from sandbox.wire import messages, protocol

_DELAY_SECONDS = 0.05  # of CPU time, before the loop is examined
_MAX_TRACED_LINES = 1000
_MAX_SEQUENCE_LENGTH = 10_000
_MAX_SUM = 1e100  # a smaller sum cannot overflow within any time limit
_SUM_TYPES = {int, float, numpy.float64}
_SCALAR_TYPES = {*_SUM_TYPES, bool, str, type(None), numpy.int64, numpy.bool_}
_PURE_FUNCTIONS = (abs, float, int, len, max, min, round, math.sqrt, math.fabs)
_PURE_UFUNCS = (numpy.abs, numpy.sqrt, numpy.square)  # a second argument would be written to
_PURE_NODES = (
    *(ast.While, ast.If, ast.Pass, ast.Break, ast.Continue, ast.Return, ast.Expr, ast.AugAssign),
    *(
        ast.BinOp,
        ast.UnaryOp,
        ast.BoolOp,
        ast.Compare,
        ast.IfExp,
        ast.Tuple,
        ast.Constant,
        ast.Name,
    ),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)


def handle_monitored_call(child: Child, request: bytes) -> Frame:
    if sys.platform == "win32" or signal.getsignal(signal.SIGVTALRM) != signal.SIG_DFL:
        return child.handle_call(request)
    handler = partial(_start_tracing, child)
    signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, _DELAY_SECONDS)
    try:
        return child.handle_call(request)
    finally:
        if signal.getsignal(signal.SIGVTALRM) is handler:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def _start_tracing(child: Child, signal_number: int, frame: Any) -> None:
    def report_timeout() -> None:
        location = f'File "{frame.f_code.co_filename}", line {frame.f_lineno} in '
        body = [messages.ENDLESS_LOOP_PREFIX, location.encode("ascii", "backslashreplace")]
        child.send_frame(protocol.FINAL_RESPONSE, body)

    with suppress(Exception):  # it would be raised in the program
        if _is_interruptible() or sys.gettrace():
            return
        modules = child.program.sources.modules.values()
        (source,) = (
            text for cells in modules for label, text in cells if label == frame.f_code.co_filename
        )
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.While) and frame.f_lineno in _get_line_range(node):
                detector = _CycleDetector(node, report_timeout)
                if detector.is_pure(_get_variables(frame)):
                    frame.f_trace = detector.trace_line
                    sys.settrace(lambda *_: None)
                    return


def _is_interruptible() -> bool:
    """Whether another thread or a timer's handler could end the loop."""
    timers = map(signal.getitimer, (signal.ITIMER_REAL, signal.ITIMER_PROF))
    return len(sys._current_frames()) > 1 or any(seconds for seconds, _ in timers)


def _get_line_range(loop: ast.While) -> range:
    return range(loop.lineno, (loop.body[-1].end_lineno or 0) + 1)


def _get_variables(frame: FrameType) -> Mapping[str, Any]:
    return ChainMap(dict(frame.f_locals), frame.f_globals, frame.f_builtins)


def _is_plain_data(value: Any) -> bool:
    """Whether operators on `value` run no Python code."""
    if type(value) in (list, tuple):
        return len(value) <= _MAX_SEQUENCE_LENGTH and _SCALAR_TYPES.issuperset(map(type, value))
    if type(value) is numpy.ndarray:
        return value.dtype.kind in "biuf"
    return type(value) in _SCALAR_TYPES


def _is_pure_call(call: ast.Call, variables: Mapping[str, Any]) -> bool:
    match call.func:
        case ast.Name(id=name):
            function = variables.get(name)
        case ast.Attribute(value=ast.Name(id=name)) if type(variables.get(name)) is ModuleType:
            function = vars(variables[name]).get(call.func.attr)
        case _:
            return False
    candidates = _PURE_FUNCTIONS + (_PURE_UFUNCS if len(call.args) == 1 else ())
    return any(function is candidate for candidate in candidates)


def _list_sum_nodes(statement: ast.AST) -> list[ast.AST]:
    """Return the occurrences of `total` in `total += term` or `total = total + term`."""
    match statement:
        case ast.AugAssign(target=target, op=ast.Add() | ast.Sub()):
            return [target]
        case ast.Assign(
            targets=[ast.Name() as target],
            value=ast.BinOp(left=ast.Name() as operand, op=ast.Add() | ast.Sub()),
        ) if target.id == operand.id:
            return [target, operand]
    return []


class _CycleDetector:
    def __init__(self, loop: ast.While, report_timeout: Callable[[], None]) -> None:
        self.nodes = list(ast.walk(loop))
        self.line_range = _get_line_range(loop)
        self.report_timeout = report_timeout
        self.states: set[tuple[object, ...]] = set()
        sum_nodes = {name for node in self.nodes for name in _list_sum_nodes(node)}
        self.names = [node for node in self.nodes if isinstance(node, ast.Name)]
        self.assigned_names = {node.id for node in self.names if isinstance(node.ctx, ast.Store)}
        self.sum_names = self.assigned_names - {
            node.id for node in self.names if node not in sum_nodes
        }

    def is_pure(self, variables: Mapping[str, Any]) -> bool:
        """Whether the loop's only effect is to assign variables."""
        calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        callee_nodes = {node for call in calls for node in ast.walk(call.func)}
        for node in self.nodes:
            if isinstance(node, ast.Call):
                is_pure = _is_pure_call(node, variables)
            elif isinstance(node, ast.Name) and node in callee_nodes:
                is_pure = node.id not in self.assigned_names
            elif isinstance(node, ast.Name):
                is_pure = _is_plain_data(variables.get(node.id))
            elif isinstance(node, ast.Subscript):
                is_pure = isinstance(node.ctx, ast.Load)
            elif isinstance(node, ast.Assign):  # no line event may see it partly done
                is_pure = node.lineno == node.end_lineno
            else:
                is_pure = node in callee_nodes or isinstance(node, _PURE_NODES)
            if not is_pure or isinstance(node, ast.Is | ast.IsNot):
                return False
        return True

    def trace_line(self, frame: FrameType, event: str, argument: object) -> Any:
        with suppress(Exception):
            if event == "line" and (state := self._get_state(frame)):
                if state in self.states:
                    self.report_timeout()
                elif len(self.states) < _MAX_TRACED_LINES:
                    self.states.add(state)
                    return self.trace_line
        sys.settrace(None)
        return None

    def _get_state(self, frame: FrameType) -> tuple[object, ...] | None:
        """Return what determines the loop's future, or None if that is not known."""
        if frame.f_lineno not in self.line_range:
            return None
        variables = _get_variables(frame)
        state: list[object] = [frame.f_lasti]
        for name in self.assigned_names:
            value: Any = variables.get(name)
            if name in self.sum_names and type(value) in _SUM_TYPES and abs(value) < _MAX_SUM:
                state.append(type(value))
            elif type(value) in _SCALAR_TYPES:
                state.append((type(value), value.hex() if isinstance(value, float) else value))
            else:
                return None
        return tuple(state)
