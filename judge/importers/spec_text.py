"""Format an imported challenge's YAML as a person would write it."""

import textwrap
from collections import Counter
from typing import Any

import yaml

from judge.importers.model import Fields
from judge.spec.yaml_writer import SpecDumper, to_yaml_value

_HEADER_KEYS = ("format", "title", "file", "seed", "packages", "allowed_packages", "data")
_CASE_KEYS = ("name", "question", "points", "hidden")
# Keys that the challenge can set for all cases. Without one, a case gets its default.
_SHARED_KEYS = ("function", "tolerance", "equality", "output", "ignore_case", "prompts", "checker")
_VALUE_KEYS = ("args", "kwargs", "expect")
_LINE_WIDTH = 100


class _Inline(list[Any]):
    """Wraps one value that is written in flow style if it fits on a line."""


class _Dumper(SpecDumper):
    def represent_text(self, text: str) -> yaml.Node:
        if "\n" in text.strip("\n") or (text.endswith("\n") and len(text) > 40):
            # The emitter uses quotes instead if a literal block would alter the text.
            return self.represent_scalar("tag:yaml.org,2002:str", text, "|")
        return super().represent_text(text)

    def represent_inline(self, wrapper: _Inline) -> yaml.Node:
        node = self.represent_data(wrapper[0])
        if isinstance(node, yaml.CollectionNode) and len(repr(wrapper[0])) < _LINE_WIDTH - 15:
            node.flow_style = True
        return node

    def represent_block(self, fields: "_Block") -> yaml.Node:
        return self.represent_mapping("tag:yaml.org,2002:map", fields, flow_style=False)


class _Block(dict[str, Any]):
    """A mapping that is written with one key on each line."""


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(_Inline, _Dumper.represent_inline)
_Dumper.add_representer(_Block, _Dumper.represent_block)


def _dump(document: Any) -> str:
    text = yaml.dump(
        document,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=_LINE_WIDTH,
    )
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _order_keys(fields: Fields, first_keys: tuple[str, ...]) -> _Block:
    return _Block({key: fields[key] for key in first_keys if key in fields} | fields)


def _simplify_numbers(fields: Fields) -> Fields:
    """Write 50.0 as 50 in points and tolerances, but not in a case's values."""
    simplified_fields = dict(fields)
    for key, value in fields.items():
        if key in ("points", "rtol", "atol") and isinstance(value, float) and value.is_integer():
            simplified_fields[key] = int(value)
        elif key not in _VALUE_KEYS and isinstance(value, dict):
            simplified_fields[key] = _simplify_numbers(value)
    return simplified_fields


def _format_case(fields: Fields) -> str:
    values = {
        key: _Inline([value]) if key in _VALUE_KEYS else value
        for key, value in to_yaml_value(_simplify_numbers(fields)).items()
        if (key, value) not in (("hidden", False), ("points", 1))
    }
    return textwrap.indent(
        _dump([_order_keys(values, _CASE_KEYS)]), "  ", lambda line: line != "\n"
    )


def _extract_shared_keys(cases: list[Fields]) -> Fields:
    """Move each key's most common value from `cases` to the result, if no case changes by it."""
    value_cases = [case for case in cases if not case.keys() & {"test", "pytest"}]
    shared_fields = {}
    for key in _SHARED_KEYS:
        affected_cases = [case for case in value_cases if _is_affected(case, key)]
        if not affected_cases or any(key not in case for case in affected_cases):
            continue
        text, count = Counter(repr(case[key]) for case in affected_cases).most_common(1)[0]
        if count > 1 or len(affected_cases) == 1 == len(cases):
            for case in affected_cases:
                if repr(case[key]) == text:
                    shared_fields[key] = case.pop(key)
    return shared_fields


def _is_affected(case: Fields, key: str) -> bool:
    if key == "function":
        return "function" in case or ("prints" in case and "stdin" not in case)
    if key in ("equality", "tolerance") and key not in case:
        # A converted case has no tolerance only if it expects no number.
        return not ("raises" in case or (key == "tolerance" and case.get("equality")))
    return True


def format_spec(spec: Fields, cases: list[Fields], dropped_cases: list[Fields]) -> str:
    """Return challenge.yaml. `dropped_cases` follow as comments, so that they can be restored."""
    cases = [dict(case) for case in cases]
    header = {"format": 1, **{key: value for key, value in spec.items() if value}}
    questions = header.pop("questions", None)
    shared_fields = _extract_shared_keys(cases) if header.keys().isdisjoint(_SHARED_KEYS) else {}
    sections = [
        _dump(_order_keys(to_yaml_value(_simplify_numbers(header | shared_fields)), _HEADER_KEYS))
    ]
    if questions:
        sections.append(
            _dump(_Block(questions=_Block(to_yaml_value(_simplify_numbers(questions)))))
        )
    if cases:
        sections.append("cases:\n" + "".join(map(_format_case, cases)))
    if dropped_cases:
        text = textwrap.indent("".join(map(_format_case, dropped_cases)), "#", lambda line: True)
        sections.append(f"# The solution fails these cases.\n{text}")
    return "\n".join(sections)


def format_course(fields: Fields, assignments: dict[str, Fields]) -> str:
    blocks = _Block({name: _Block(entry) for name, entry in assignments.items()})
    return _dump(_Block({"format": 1, **fields, "assignments": blocks}))
