"""The request handlers that only some jobs need, such as those of sessions and programs.

A job that has one of these requests is served by a copy of the fork server that has imported the
handler's module, so other jobs pay for neither the import nor its memory.
"""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from sandbox.wire import program_messages, repair_messages, session_messages
from sandbox.wire.messages import MONITORED_CALL_TAG, TAG_SIZE
from sandbox.wire.protocol import Step

# Request tag to a module and the name of its `function(child, request) -> Frame`.
_HANDLERS = {
    MONITORED_CALL_TAG: ("sandbox.runtime.endless_loops", "handle_monitored_call"),
    session_messages.OPEN_TAG: ("sandbox.runtime.session_requests", "handle_open"),
    session_messages.ADVANCE_TAG: ("sandbox.runtime.session_requests", "handle_advance"),
    session_messages.EVALUATE_TAG: ("sandbox.runtime.session_requests", "handle_evaluate"),
    session_messages.FIGURES_TAG: ("sandbox.runtime.session_requests", "handle_figures"),
    program_messages.PROGRAM_TAG: ("sandbox.runtime.programs", "handle_program"),
    repair_messages.REPAIR_TAG: ("sandbox.runtime.repair.search", "handle_repair"),
}


def import_handler(tag: bytes) -> Any:
    module_name, function_name = _HANDLERS[tag]
    return getattr(import_module(module_name), function_name)


def find_handler_modules(steps: Iterable[Step]) -> list[str]:
    """Return the modules to preload for `steps`."""
    tags = _HANDLERS.keys() & {step.request[:TAG_SIZE] for step in steps}
    return [__name__, *sorted({_HANDLERS[tag][0] for tag in tags})] if tags else []
