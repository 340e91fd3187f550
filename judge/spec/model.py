"""The types of challenge.yaml. The loader's checks and the JSON Schema both come from them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from judge.spec.tags import VALUE_TYPES, Tagged

SPEC_FILE = "challenge.yaml"
REFERENCE = "reference.py"
STARTER = "starter.py"
REFERENCE_FILES = (REFERENCE, "reference.ipynb")
STARTER_FILES = (STARTER, "starter.ipynb")
NAME_PATTERN = r"^\w[\w.-]{0,99}$"

Identifier = Annotated[str, Meta(pattern=r"^[^\W\d]\w*$")]
DottedName = Annotated[str, Meta(pattern=r"^[^\W\d][\w.]*$")]
BannedName = Annotated[str, Meta(pattern=r"^\.?[^\W\d][\w.]*$")]  # ".mean" is any method so named
QuestionId = Annotated[str, Meta(pattern=NAME_PATTERN)]
Points = Annotated[float, Meta(ge=0, le=1e6)]
CaseType = Literal["call", "variable", "expression", "drawn", "program", "test", "pytest"]
# The case types that produce one value, which is compared with the expected value.
VALUE_CASE_TYPES = frozenset({"call", "variable", "expression", "drawn"})
Equality = Literal["default", "python", "typed", "numpy"]
NonNegativeFloat = Annotated[float, Meta(ge=0, le=1e300)]
# A type checker cannot evaluate a Literal built from a tuple, so it sees str.
if TYPE_CHECKING:
    ValueType = str
else:
    ValueType = Literal[VALUE_TYPES]


def _describe_field(text: str) -> Meta:
    return Meta(description=text)


class StrictStruct(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    pass


class Tolerance(StrictStruct, frozen=True):
    """Numbers match when |actual - expected| <= atol + rtol * |expected|."""

    rtol: Annotated[NonNegativeFloat | None, _describe_field("Relative. By default 1e-9.")] = None
    atol: Annotated[
        NonNegativeFloat | None, _describe_field("Absolute. By default it scales with the data.")
    ] = None
    keys: Annotated[
        dict[str, "Tolerance"], _describe_field("For a key or column, at any depth.")
    ] = {}


class Limits(StrictStruct, frozen=True):
    """Resource limits for one case, and for the top-level code."""

    time: Annotated[
        float | str | None, _describe_field("CPU time, such as 2s (default) or 500ms.")
    ] = None
    memory: Annotated[int | str | None, _describe_field("Such as 256MB (default) or 1GB.")] = None
    relative: Annotated[
        Annotated[float, Meta(ge=1, le=1e6)] | None,
        _describe_field("A multiple of the reference's CPU time."),
    ] = None
    run_time: Annotated[
        float | str | None,
        _describe_field("CPU time for all top-level code. By default, from the reference's."),
    ] = None
    run_memory: Annotated[
        int | str | None,
        _describe_field("Memory for top-level code. By default, from the reference's."),
    ] = None


class Rules(StrictStruct, frozen=True):
    """Restrictions on the graded code."""

    no_loops: Annotated[bool, _describe_field("No for, while or comprehension.")] = False
    ban: Annotated[
        list[BannedName], _describe_field("Modules and functions, such as sklearn.metrics.")
    ] = []


class RubricItem(StrictStruct, frozen=True):
    """One criterion of a manual question. Negative points are a deduction."""

    text: Annotated[str, Meta(min_length=1, max_length=2000)]
    points: Annotated[float, Meta(ge=-1e6, le=1e6)]


class Question(StrictStruct, frozen=True):
    """A group of cases, or a manually graded answer."""

    title: Annotated[str, Meta(max_length=200)] = ""
    points: Annotated[
        Points | None, _describe_field("Shared among its cases in proportion to their points.")
    ] = None
    manual: Annotated[bool, _describe_field("Graded by a person; it has no cases.")] = False
    rubric: list[RubricItem] = []
    credit: Annotated[
        Literal["per-case", "all-or-nothing", "nbgrader"],
        _describe_field("all-or-nothing needs every case to pass. nbgrader adds its cell rules."),
    ] = "per-case"
    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**32)] | None,
        _describe_field("Seeds random and numpy.random before the question's code."),
    ] = None
    rules: Annotated[Rules | None, _describe_field("In addition to the challenge's.")] = None

    @property
    def manual_points(self) -> float:
        """The maximum manual score: `points`, else the rubric's positive total, else 1."""
        if not self.manual:
            return 0.0
        if self.points is not None:
            return self.points
        return round(sum(max(item.points, 0) for item in self.rubric), 9) or 1.0


class DataEntry(StrictStruct, frozen=True):
    """A file or directory that appears read-only in the working directory."""

    path: str
    hidden: Annotated[bool, _describe_field("Present only for hidden cases.")] = False


StatisticalMethod = Literal["sample", "estimate", "proportion"]


class Statistical(StrictStruct, frozen=True):
    """Compare a random result with repeated runs of the reference."""

    method: StatisticalMethod
    runs: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        _describe_field("How many times the reference runs."),
    ] = None
    trials: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        _describe_field("For a proportion: the number of trials that it is computed from."),
    ] = None
    observations: Annotated[
        Any, _describe_field("In a handout: the reference's result in each run.")
    ] = None


class MethodCall(StrictStruct, frozen=True):
    """One operation on an instance: `call` a method or `get` an attribute."""

    call: Identifier | None = None
    get: Identifier | None = None
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    expect: Any = UNSET
    raises: DottedName | None = None


class Generate(StrictStruct, frozen=True):
    """`count` cases drawn by a function in fixtures.py (`using`) or by distributions (`args`)."""

    using: Annotated[
        Identifier | None, _describe_field("fixtures.NAME(rng, size) returns the args.")
    ] = None
    args: Annotated[
        dict[str, Any] | list[Any] | None,
        _describe_field("Arguments with draws, such as {normal: [0, 1]}."),
    ] = None
    count: Annotated[
        int, Meta(ge=1, le=1000), _describe_field("How many, each worth `points`.")
    ] = 1
    size: Annotated[int, Meta(ge=0, le=2_000_000), _describe_field("The length of each draw.")] = 10
    calls: Annotated[
        list[MethodCall] | bool,
        _describe_field("Operations with draws. true: `using` returns {args, calls}."),
    ] = False


class TestOptions(StrictStruct, frozen=True):
    """Overrides for the collected tests whose id matches a pattern."""

    points: Points | None = None
    hidden: bool | None = None
    question: QuestionId | None = None
    hint: str | None = None
    in_process: bool | None = None
    skip: Annotated[bool | None, _describe_field("Leave the test out.")] = None


class Options(StrictStruct, frozen=True, kw_only=True):
    """Keys that the challenge sets for every case, and that a case may set for itself."""

    function: Annotated[Identifier | None, _describe_field("The function or class to call.")] = None
    arguments: Annotated[
        dict[str, ValueType] | None, _describe_field("Argument types, in call order.")
    ] = None
    tolerance: Tolerance | None = None
    limits: Limits | None = None
    credit: Annotated[
        Literal["all-or-nothing", "per-key"] | None,
        _describe_field("per-key shares a case's points among the expected keys."),
    ] = None
    keep_inputs: Annotated[bool | None, _describe_field("Mutating an argument fails the case.")] = (
        None
    )
    order: Annotated[
        Literal["same", "any"] | None, _describe_field("Of the result's items or rows.")
    ] = None
    equality: Annotated[
        Equality | None,
        _describe_field(
            "python compares as == does; typed also requires equal number types; "
            "numpy broadcasts as allclose does."
        ),
    ] = None
    checker: Annotated[
        str | None,
        _describe_field("fixtures.NAME(actual, expected, *args) returns True, False or a message."),
    ] = None
    figure: Annotated[
        list[Literal["data", "labels", "scales"]] | None,
        _describe_field("What to compare in a figure."),
    ] = None
    output: Annotated[
        Literal["tokens", "lines", "exact"] | None,
        _describe_field("How a program's output is compared. By default, tokens."),
    ] = None
    prompts: Annotated[
        bool | None, _describe_field("Prompts passed to input() count as a program's output.")
    ] = None
    ignore_case: Annotated[
        bool | None, _describe_field("Compare a program's output case-insensitively.")
    ] = None


class Case(Options, frozen=True, kw_only=True):
    """One check of the submission. Its keys determine its `type`."""

    name: Annotated[
        str, Meta(min_length=1, max_length=200), _describe_field("Learners always see it.")
    ]
    args: Annotated[dict[str, Any] | list[Any] | None, _describe_field("Passed by position.")] = (
        None
    )
    kwargs: Annotated[dict[str, Any], _describe_field("Passed by keyword.")] = {}
    generate: Generate | None = None
    calls: Annotated[
        list[MethodCall], _describe_field("Operations on the `function` instance.")
    ] = []
    expect: Annotated[Any, _describe_field("The result. By default, the reference's.")] = UNSET
    raises: Annotated[
        DottedName | None, _describe_field("An exception's class. Subclasses count.")
    ] = None
    message: Annotated[
        str | None, _describe_field("Text that the exception's message must contain.")
    ] = None
    prints: Annotated[
        str | bool | Tagged | UnsetType,
        _describe_field("The printed text. true: whatever the reference prints."),
    ] = UNSET
    hidden: Annotated[bool, _describe_field("Hide its inputs and values from learners.")] = False
    points: Points = 1.0
    hint: Annotated[str, _describe_field("Shown when the case fails.")] = ""
    question: Annotated[QuestionId | None, _describe_field("A key of `questions`.")] = None
    variable: Annotated[Identifier | None, _describe_field("A top-level variable.")] = None
    expression: Annotated[
        str | None, _describe_field("A Python expression over the top-level variables.")
    ] = None
    drawn: Annotated[bool, _describe_field("The figure that the question's cells draw.")] = False
    inject: Annotated[
        dict[Identifier, Any], _describe_field("Replacement values for top-level variables.")
    ] = {}
    inject_data: Annotated[
        dict[str, str], _describe_field("Data files, and the files that replace them.")
    ] = {}
    statistical: Annotated[
        StatisticalMethod | Statistical | None,
        _describe_field("Compare a random result with repeated runs of the reference."),
    ] = None
    stdin: Annotated[
        str | Tagged | None, _describe_field("A program's standard input: text or a !file.")
    ] = None
    argv: Annotated[list[str] | None, _describe_field("A program's arguments.")] = None
    exit_status: Annotated[
        Annotated[int, Meta(ge=0, le=255)] | None,
        _describe_field("A program's exit status. By default, 0."),
    ] = None
    writes: Annotated[
        dict[str, str | bool | Tagged],
        _describe_field("Files that a program writes, and their text. true: the reference's."),
    ] = {}
    test: Annotated[str | None, _describe_field("Python statements, or a doctest.")] = None
    pytest: Annotated[
        str | None,
        _describe_field("A pytest or unittest file, or FILE::TEST. Each test is worth `points`."),
    ] = None
    tests: Annotated[
        dict[str, TestOptions], _describe_field("By glob on the test id. Later patterns win.")
    ] = {}
    in_process: Annotated[
        bool, _describe_field("Run the test with the submission, which can forge its verdict.")
    ] = False

    def get_type_keys(self) -> dict[CaseType, str]:
        """Map each case type that the keys select, other than `call`, to the first such key."""
        selectors: tuple[tuple[CaseType, str, bool], ...] = (
            ("variable", "variable", self.variable is not None),
            ("expression", "expression", self.expression is not None),
            ("drawn", "drawn", self.drawn),
            ("test", "test", self.test is not None),
            ("pytest", "pytest", self.pytest is not None),
            ("program", "stdin", self.stdin is not None),
            ("program", "argv", self.argv is not None),
            ("program", "exit_status", self.exit_status is not None),
            ("program", "writes", bool(self.writes)),
        )
        type_keys: dict[CaseType, str] = {}
        for case_type, key, is_set in selectors:
            if is_set:
                type_keys.setdefault(case_type, key)
        return type_keys


class Spec(Options, frozen=True, kw_only=True):
    """A challenge.yaml."""

    format: Literal[1]
    file: Annotated[
        str,
        Meta(pattern=r"^\w[\w.-]*\.(py|ipynb)$"),
        _describe_field("The submission's file name."),
    ]
    # Empty if the spec names none.
    function: Annotated[Identifier, _describe_field("The function or class to call.")] = ""
    cases: list[Case] = []
    questions: dict[QuestionId, Question] = {}
    data: Annotated[
        list[str | DataEntry], _describe_field("Files and directories in the working directory.")
    ] = []
    parameters: Annotated[
        dict[Identifier, Any], _describe_field("Top-level variables drawn for each learner.")
    ] = {}
    title: str = ""
    name: Annotated[
        Annotated[str, Meta(pattern=NAME_PATTERN)] | None,
        _describe_field("Default: the directory name."),
    ] = None
    position: Annotated[int | None, _describe_field("Its sort order in `judge list`.")] = None
    packages: Annotated[list[DottedName], _describe_field("Import names, beyond numpy.")] = []
    allowed_packages: Annotated[
        list[DottedName], _describe_field("Further packages that a submission may import.")
    ] = []
    rules: Rules = Rules()
    seed: Annotated[
        str | None, _describe_field("The secret that generated cases are drawn from.")
    ] = None
    cell_seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**32)] | None,
        _describe_field("Seeds random and numpy.random before every cell."),
    ] = None
    seed_variable: Annotated[
        Identifier | None, _describe_field("Assign `cell_seed` to this variable instead.")
    ] = None
    per_learner: Annotated[bool, _describe_field("Draw different cases for each learner.")] = False
    shrink: Annotated[bool, _describe_field("Search for the smallest failing input.")] = True
    repair: Annotated[
        bool, _describe_field("Search for the faulty line of a failed submission.")
    ] = True
    equivalent: Annotated[
        dict[str, str], _describe_field("Mutant ids, and why each is equivalent.")
    ] = {}
    hidden_remaining: Annotated[
        int, Meta(ge=0), _describe_field("In a handout: the omitted case count.")
    ] = 0

    @property
    def has_packages(self) -> bool:
        return bool(self.packages or self.allowed_packages)

    @property
    def is_per_learner(self) -> bool:
        """Whether the resolved suite depends on the learner."""
        return self.per_learner or bool(self.parameters)


class Settings(Struct, frozen=True, kw_only=True):
    """A case's Options, merged with the challenge's and the defaults, in seconds and bytes."""

    function: str  # empty unless `type` is "call"
    arguments: dict[str, str]
    tolerance: Tolerance
    cpu_seconds: float
    memory_bytes: int
    relative: float | None
    per_key: bool
    keep_inputs: bool
    any_order: bool
    checker: str | None
    figure: tuple[str, ...]
    type: CaseType = "call"
    question: str = ""
    statistical: Statistical | None = None
    output: Literal["tokens", "lines", "exact"] = "tokens"
    prompts: bool = False
    ignore_case: bool = False
    equality: Equality = "default"


class DataFile(Struct, frozen=True, kw_only=True):
    """A file named by `data` or `inject_data`. Its content is at `Challenge.directory / path`."""

    path: str  # relative POSIX path, in the challenge and in the working directory
    size: int
    digest: str  # SHA-256 of the content
    hidden: bool  # only hidden cases may read it
    is_replacement: bool = False  # named only by `inject_data`, so absent under its own path


class Challenge(Struct, frozen=True, kw_only=True):
    name: str
    directory: Path
    spec: Spec
    settings: tuple[Settings, ...]  # parallel to spec.cases
    case_lines: tuple[int, ...]  # the first line of each of spec.cases in challenge.yaml
    # By relative POSIX path. A data file is included only if it is a module or a case's value.
    files: dict[str, bytes]
    digest: str  # SHA-256 of `files` and `data_files`
    data_files: tuple[DataFile, ...] = ()

    @property
    def reference_file(self) -> str | None:
        return next((name for name in REFERENCE_FILES if name in self.files), None)

    @property
    def starter_file(self) -> str | None:
        return next((name for name in STARTER_FILES if name in self.files), None)
