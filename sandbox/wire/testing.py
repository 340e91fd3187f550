"""The requests that run existing tests, and their responses.

The submission's child receives only `SERVE_TAG`. The test process receives `TEST_TAG`, a
`TestRequest` and, if the job has not sent it yet, the `TestSetup` that the request needs.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sandbox.wire import codec

SERVE_TAG, TEST_TAG = b"S", b"T"


class ReferenceNames(NamedTuple):
    """The reference's top-level names. They decide which names of a test are the submission's."""

    defined: Sequence[str] = ()  # read from the submission, even if a builtin has the name
    forwarded: Sequence[str] = ()  # a test's assignment to one reaches the submission
    imports: dict[str, str] = {}  # name to the statement that binds it in the test process
    star_imports: Sequence[str] = ()  # module names
    is_complete: bool = True  # False if there is no reference, and these are the starter's
    display_settings: Sequence[str] = ()  # statements that set how numpy and pandas print


class TestSetup(NamedTuple):
    module_name: str  # that tests import the submission by
    names: ReferenceNames
    memory_bytes: int
    files: dict[str, bytes] = {}  # by path in the challenge
    compiled_files: dict[str, bytes] = {}  # from a `Collection`
    submitted_files: dict[str, bytes] = {}  # only if the tests read the submission's text


class TestLocation(NamedTuple):
    """Where a test that needs no fixtures is in its module."""

    class_name: str  # empty for a function
    function_name: str
    parameter_index: int


class TestRequest(NamedTuple):
    action: Literal["statements", "pytest", "collect", "collect without submission"]
    file: str = ""  # a pytest file, or the label of `source`
    test_id: str = ""
    source: str = ""  # statements or a doctest
    seed: int = 0
    in_process: bool = False
    allowed_members: Sequence[str] | None = None  # see `sandbox.runtime.proxies.client`
    allows_mutation: bool = True  # whether a pass may depend on a mutated argument
    location: tuple[str, str, int] | None = None  # a `TestLocation`; None if it needs pytest
    cell_points: float | None = None  # the question's points, if nbgrader's rules apply


class TestResult(NamedTuple):
    outcome: Literal["passed", "wrong", "error", "memory", "skipped"]
    message: str = ""
    call: str = ""
    expected: str = ""
    actual: str = ""
    traceback: str = ""
    file: str = ""  # of the test's failing line
    line: int = 0
    credit_fraction: float = 0  # of a test that did not pass
    used_members: Sequence[str] = ()
    has_mutated_argument: bool = False


class CollectedTest(NamedTuple):
    test_id: str  # the pytest node id, without the file
    points: float | None
    hidden: bool | None
    location: tuple[str, str, int] | None


class Collection(NamedTuple):
    result: TestResult
    tests: Sequence[CollectedTest] = ()
    compiled_files: dict[str, bytes] = {}  # marshalled code, which only test processes load


def encode_request(request: TestRequest, encoded_setup: bytes = b"") -> bytes:
    return TEST_TAG + codec.encode(tuple(request)) + encoded_setup


def encode_setup(setup: TestSetup) -> bytes:
    """The encoded `submitted_files`, which differ for each submission, must follow it."""
    return codec.encode((setup.module_name, tuple(setup.names), *setup[2:-1]))


def decode_request(data: bytes) -> tuple[TestRequest, TestSetup | None]:
    fields, encoded_setup = codec.decode_first(data, len(TEST_TAG))
    if not encoded_setup:
        return TestRequest(*fields), None
    (module_name, names, *other_fields), encoded_files = codec.decode_first(encoded_setup, 0)
    setup = TestSetup(module_name, ReferenceNames(*names), *other_fields)
    return TestRequest(*fields), setup._replace(submitted_files=codec.decode(encoded_files))
