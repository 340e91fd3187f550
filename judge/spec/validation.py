"""Semantic validation of a challenge, beyond the type checks of the spec model."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from judge.errors import Problem
from judge.spec import distributions
from judge.spec.case_validation import (
    SpecProblems,
    check_case_keys,
    check_parameters,
    check_questions,
    check_run_limits,
)
from judge.spec.model import (
    REFERENCE_FILES,
    STARTER_FILES,
    VALUE_CASE_TYPES,
    Case,
    Generate,
    MethodCall,
    Options,
    Spec,
)
from judge.spec.notebook_source import find_notebook_problems, get_python_source
from judge.spec.python_source import (
    find_defined_names,
    find_imported_packages,
    get_optional_parameters,
    parse_module,
)
from judge.spec.settings import (
    get_argument_types,
    get_case_type,
    parse_memory_bytes,
    parse_seconds,
    resolve_statistical,
)
from judge.spec.strict_yaml import format_unknown_name
from judge.spec.tags import Tagged, iter_tags
from sandbox.wire.session_messages import STUBBED_PACKAGES

MAX_CASES = 2000
# A notebook imports these for its editor, and the graded code does not need them.
_NOTEBOOK_MODULES = {"judge", "otter", "IPython", "google"}
_LIMIT_PARSERS: dict[str, Callable[[Any], float]] = {
    "time": parse_seconds,
    "memory": parse_memory_bytes,
    "run_time": parse_seconds,
    "run_memory": parse_memory_bytes,
}


def find_syntax_problems(files: dict[str, bytes]) -> Iterator[Problem]:
    for name, source in files.items():
        if name.endswith(".py"):
            try:
                parse_module(source)
            except SyntaxError as error:
                yield Problem(name, error.lineno or 1, f"SyntaxError: {error.msg}")
        elif name in (*REFERENCE_FILES, *STARTER_FILES) and f"{Path(name).stem}.py" not in files:
            yield from find_notebook_problems(name, source)


class SpecValidator:
    def __init__(self, spec: Spec, files: dict[str, bytes]) -> None:
        self.spec, self.files = spec, files
        self.defined_names: dict[str, set[str]] = {}
        self.imports: set[str] = set()
        self.reference_file = next((name for name in REFERENCE_FILES if name in files), "")
        for file in {self.reference_file, "fixtures.py"} & files.keys():
            try:
                source = get_python_source(files, file)
                self.defined_names[file] = find_defined_names(source)
                ignored_modules = _NOTEBOOK_MODULES if file.endswith(".ipynb") else set()
                self.imports |= find_imported_packages(source) - ignored_modules
            except SyntaxError:  # reported by find_syntax_problems
                self.defined_names[file] = {"*"}

    def find_problems(self) -> SpecProblems:
        yield from self.check_options(self.spec)
        yield from self.check_packages()
        yield from check_questions(self.spec)
        yield from check_parameters(self.spec)
        yield from self.check_values(self.spec.parameters, "parameters")
        for alternatives in (REFERENCE_FILES, STARTER_FILES):
            # For a .py `file`, the .py alternative is used and a notebook beside it is ignored.
            if self.spec.file.endswith(".ipynb") and self.files.keys() >= set(alternatives):
                yield (), f"the challenge has both {' and '.join(alternatives)}; keep one"
        seen_names: set[str] = set()
        for index, case in enumerate(self.spec.cases):
            count = case.generate.count if case.generate else 0
            names = {case.name, *(f"{case.name} #{offset + 1}" for offset in range(count))}
            if names & seen_names:
                yield ("cases", index, "name"), f"another case is already named '{case.name}'"
            seen_names |= names
            for path, message in (*self.check_options(case), *self.check_case(case)):
                yield ("cases", index, *path), message
            if len(seen_names) > 2 * MAX_CASES:
                break
        if sum(case.generate.count if case.generate else 1 for case in self.spec.cases) > MAX_CASES:
            yield ("cases",), f"a challenge may have at most {MAX_CASES:,} cases"

    def check_packages(self) -> SpecProblems:
        """Report undeclared imports. Skipped if `packages` is set, since it may install others."""
        local_modules = {
            name.partition("/")[0].removesuffix(".py")
            for name in self.files
            if name.endswith(".py")
        }
        available_modules = {"numpy", *local_modules}
        if self.spec.file.endswith(".ipynb") or any(
            case.variable or case.expression or case.drawn or case.test for case in self.spec.cases
        ):
            available_modules.update(name.partition(".")[0] for name in STUBBED_PACKAGES)
        required_packages = sorted(self.imports - available_modules)
        if required_packages and not self.spec.packages:
            package_list = ", ".join(required_packages)
            yield (
                (),
                f"the challenge's code imports {package_list}, so add 'packages: [{package_list}]'",
            )

    def check_defined(self, file: str, category: str, name: Any, *path: str | int) -> SpecProblems:
        if file not in self.defined_names:
            yield path, f"the {category} '{name}' belongs in {file}, which is missing"
        elif not {str(name), "*"} & self.defined_names[file]:
            yield (
                path,
                f"{file}: {format_unknown_name(category, name, sorted(self.defined_names[file]))}",
            )

    def check_options(self, options: Options) -> SpecProblems:
        if options.function and self.reference_file:
            yield from self.check_defined(
                self.reference_file, "function", options.function, "function"
            )
        if options.checker:
            yield from self.check_defined("fixtures.py", "checker", options.checker, "checker")
        if limits := options.limits:
            for key, parse_limit in _LIMIT_PARSERS.items():
                try:
                    if (raw_value := getattr(limits, key)) is not None:
                        parse_limit(raw_value)
                except ValueError as error:
                    yield ("limits", key), f"{key}: {error}"
            if limits.relative and not self.reference_file:
                yield ("limits", "relative"), "a relative time limit needs reference.py"

    def check_case(self, case: Case) -> SpecProblems:
        if key_problems := list(check_case_keys(self.spec, case)):
            yield from key_problems
            return
        case_type = get_case_type(self.spec, case)
        yield from check_run_limits(case)
        yield from _check_expectations(case)
        for key in ("kwargs", "expect", "inject", "stdin", "prints", "writes"):
            yield from self.check_values(getattr(case, key), key)
        if not self.reference_file:
            yield from self.check_without_reference(case)
        if case.pytest is not None:
            yield from self.check_test_file(case.pytest.partition("::")[0])
        if case_type != "call":
            return
        yield from self.check_method_calls(case.calls, "calls")
        if case.generate:
            yield from self.check_generate(case, case.generate)
        else:
            yield from self.check_arguments(case, case.args or [], "args")

    def check_without_reference(self, case: Case) -> SpecProblems:
        case_type, statistical = get_case_type(self.spec, case), resolve_statistical(case)
        if statistical:
            if statistical.observations is None:
                yield ("statistical",), "'statistical' needs reference.py or reference.ipynb"
        elif case_type in VALUE_CASE_TYPES and not self.is_self_contained(case):
            keys = "'expect' or 'raises'" if case_type in ("call", "expression") else "'expect'"
            yield (), f"this case needs {keys}, since there is no reference.py"
        elif case_type == "program":
            if case.prints is True or True in case.writes.values():
                key = "prints" if case.prints is True else "writes"
                yield (key,), f"'{key}' needs the expected text, since there is no reference.py"
            elif case.prints is UNSET and not case.writes and case.exit_status is None:
                yield (), "this case needs 'prints' or 'writes', since there is no reference.py"

    def check_test_file(self, name: str) -> SpecProblems:
        test_files = [file for file in self.files if file.endswith(".py")]
        if name in (*REFERENCE_FILES, *STARTER_FILES, self.spec.file):
            yield ("pytest",), f"'{name}' is a solution's file name, not a test file's"
        elif name not in test_files:
            yield ("pytest",), format_unknown_name("test file", name, test_files)

    def check_method_calls(self, calls: list[MethodCall], *path: str) -> SpecProblems:
        for index, call in enumerate(calls):
            for call_path, message in check_method_call(call):
                yield (*path, index, *call_path), message
            yield from self.check_values([call.args, call.kwargs, call.expect], *path, index)

    def check_generate(self, case: Case, generate: Generate) -> SpecProblems:
        drawn_calls = generate.calls if isinstance(generate.calls, list) else []
        yield from self.check_method_calls(drawn_calls, "generate", "calls")
        if generate.calls and case.calls:
            yield ("calls",), "a case takes 'calls' or 'generate.calls', not both"
        if generate.calls is True and not generate.using:
            yield ("generate", "calls"), "'calls: true' needs 'using', which returns the calls"
        if case.args is not None and (
            generate.using or generate.args is not None or not drawn_calls
        ):
            yield ("generate",), "a case takes 'args' or 'generate', not both"
        elif generate.using and generate.args is None:
            yield from self.check_defined(
                "fixtures.py", "generator", generate.using, "generate", "using"
            )
        elif generate.args is not None and not generate.using:
            yield from self.check_arguments(case, generate.args, "generate", "args")
            if not drawn_calls:
                for path, message in distributions.find_problems(generate.args, generate.size):
                    yield ("generate", "args", *path), message
        elif drawn_calls and not generate.using:
            yield from self.check_arguments(case, case.args or [], "args")
        else:
            yield ("generate",), "'generate' takes either 'using' or 'args'"
        if drawn_calls:
            template = distributions.build_call_template(generate.args, drawn_calls)
            for path, message in distributions.find_problems(template, generate.size, "calls"):
                is_call = not path or path[0] == distributions.CALLS_KEY
                yield ("generate", "calls", *path[1:]) if is_call else ("generate", "args"), message

    def is_self_contained(self, case: Case) -> bool:
        steps: list[Case | MethodCall] = [case, *case.calls]
        has_expectation = any(step.expect is not UNSET or step.raises for step in steps)
        has_check = case.checker or self.spec.checker or isinstance(case.prints, str)
        return bool(has_expectation or has_check) and case.prints is not True

    def check_arguments(
        self, case: Case, args: dict[str, Any] | list[Any], *path: str
    ) -> SpecProblems:
        argument_types = get_argument_types(self.spec, case)
        if not argument_types:
            yield from self.check_values(args, *path)
            return
        if isinstance(args, list):
            if len(args) > len(argument_types):
                yield path, f"{len(args)} values, but 'arguments' names {', '.join(argument_types)}"
            args = dict(zip(argument_types, args, strict=False))
        for name, value in args.items():
            if name not in argument_types:
                yield (*path, name), format_unknown_name("argument", name, argument_types)
            elif name in case.kwargs:
                yield (*path, name), f"'{name}' is in both 'args' and 'kwargs'"
            else:
                tagged_value = (
                    Tagged(argument_types[name], value) if isinstance(value, str) else value
                )
                yield from self.check_values(tagged_value, *path, name)
        for name in argument_types.keys() - args.keys() - case.kwargs.keys():
            if args.keys() <= argument_types.keys() and not self.is_optional(case, name):
                yield path, f"the argument '{name}' is missing"

    def is_optional(self, case: Case, name: str) -> bool:
        try:
            source = get_python_source(self.files, self.reference_file)
            return name in get_optional_parameters(source, case.function or self.spec.function)
        except SyntaxError:
            return True

    def check_values(self, raw_value: Any, *path: str | int) -> SpecProblems:
        for tagged in iter_tags(raw_value):
            if tagged.tag == "function":
                yield from self.check_defined("fixtures.py", "function", tagged.value, *path)
            elif tagged.tag == "file":
                name = str(tagged.value).partition("#")[0]
                if name not in self.files:
                    data_files = [file for file in self.files if file.endswith((".csv", ".npy"))]
                    yield path, format_unknown_name("data file", name, data_files)


def _check_expectations(case: Case) -> SpecProblems:
    if case.raises and case.expect is not UNSET:
        yield ("raises",), "a case takes 'expect' or 'raises', not both"
    if case.message is not None and not case.raises:
        yield ("message",), "'message' checks an exception message, so it needs 'raises'"
    if (case.calls or (case.generate and case.generate.calls)) and case.expect is not UNSET:
        yield ("expect",), "with 'calls', put 'expect' on the call that it belongs to"


def check_method_call(call: MethodCall) -> SpecProblems:
    if bool(call.call) == bool(call.get):
        yield (), "each of 'calls' takes either 'call' or 'get'"
    if call.get and (call.args or call.kwargs):
        yield ("get",), "'get' reads an attribute, so it takes no arguments"
    if call.raises and call.expect is not UNSET:
        yield ("raises",), "a call takes 'expect' or 'raises', not both"
