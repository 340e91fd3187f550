"""Build the file that a learner starts from, with their values of the `parameters`."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from judge.spec.model import Challenge
from judge.spec.parameters import substitute_parameters
from judge.spec.solution_markers import TEXT_PROMPT, clean_notebook, encode_notebook


def get_starter_name(challenge: Challenge) -> str:
    """Return the name under which a learner saves the starter."""
    file = PurePosixPath(challenge.spec.file)
    return str(file.with_suffix(".ipynb") if challenge.starter_file == "starter.ipynb" else file)


def build_starter(challenge: Challenge, parameters: Mapping[str, Any]) -> bytes:
    """Return the challenge's starter without saved outputs, or else a generated stub."""
    file = challenge.starter_file
    if not get_starter_name(challenge).endswith(".ipynb"):
        if file:
            return _insert_parameters(challenge.files[file].decode(), parameters).encode()
        sources = (source for _, source in _build_stub_cells(challenge, parameters, False))
        return "\n\n".join(sources).encode()
    if file == "starter.ipynb":
        notebook = clean_notebook(challenge.files[file])
    else:
        cells = (
            [("code", challenge.files[file].decode())]
            if file
            else _build_stub_cells(challenge, parameters, True)
        )
        documents = [{"cell_type": cell_type, "source": source} for cell_type, source in cells]
        notebook = clean_notebook(json.dumps({"cells": documents}).encode())
    for cell in notebook["cells"]:
        insert = _insert_parameters if cell["cell_type"] == "code" else substitute_parameters
        cell["source"] = insert(cell["source"], parameters)
    return encode_notebook(notebook)


def _insert_parameters(source: str, parameters: Mapping[str, Any]) -> str:
    """Replace the placeholders, and the first literal that is assigned to each parameter."""
    for name, value in parameters.items():
        if match := re.search(rf"^{name} *=(?!=).*", source, re.MULTILINE):
            try:
                ast.literal_eval(match[0].partition("=")[2].strip())
            except (SyntaxError, ValueError, TypeError):
                continue
            source = (
                source[: match.start()] + _format_assignment(name, value) + source[match.end() :]
            )
    return substitute_parameters(source, parameters)


def _format_assignment(name: str, value: Any) -> str:
    if getattr(value, "ndim", 0):
        return f"import numpy\n{name} = numpy.array({value.tolist()!r})"
    return f"{name} = {value.item() if hasattr(value, 'item') else value!r}"


def _build_stub_cells(
    challenge: Challenge, parameters: Mapping[str, Any], is_notebook: bool
) -> list[tuple[str, str]]:
    """Return each cell's type and source: a stub for each function and variable, by question."""
    stubs: dict[str, dict[str, str]] = defaultdict(dict)
    for case, settings in zip(challenge.spec.cases, challenge.settings, strict=True):
        if case.variable:
            stubs[settings.question][case.variable] = f"{case.variable} = ...\n"
        function = settings.function
        if not function or any(function in group for group in stubs.values()):
            continue
        names = [*(settings.arguments or (case.args if isinstance(case.args, dict) else ["*args"]))]
        names += [name for name in case.kwargs if name not in names]
        stubs[settings.question][function] = (
            f"class {function}:\n    ...\n"
            if case.calls or (case.generate and case.generate.calls)
            else f"def {function}({', '.join(names)}):\n    raise NotImplementedError\n"
        )
    setup = ["import judge"] if is_notebook else []
    setup += [_format_assignment(name, value) for name, value in parameters.items()]
    cells = [("code", "\n".join(setup) + "\n")] if setup else []
    for key, question in challenge.spec.questions.items():
        if is_notebook:
            cells.append(("markdown", f"## {key} {question.title}"))
        if not question.manual:
            cells.append(("code", f"# question: {key}\n" + "\n\n".join(stubs[key].values())))
            cells += [("code", f'judge.check("{key}")')] if is_notebook else []
        elif is_notebook:
            cells.append(("markdown", f"<!-- answer: {key} -->\n{TEXT_PROMPT}"))
        else:
            cells.append(("code", f"# answer: {key}\n# Write your answer here.\n# end answer\n"))
    cells += [("code", stub) for stub in stubs[""].values()]
    return cells or [("code", "# Write your solution here.\n")]
