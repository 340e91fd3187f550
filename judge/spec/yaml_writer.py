"""Serialize values to YAML that round-trips through the strict reader."""

from datetime import date, datetime, timedelta
from typing import Any

import yaml

from judge.spec.tags import DTYPES, Tagged
from judge.spec.yaml_tree import resolve_scalar
from sandbox.wire.values import Code, Figure, Opaque, Raised, Series, Table


def to_yaml_value(value: Any) -> Any:
    """Convert `value` to plain YAML values and tags: the inverse of `resolve_tags`."""
    match value:
        case list():
            return [to_yaml_value(item) for item in value]
        case dict():
            return {to_yaml_value(key): to_yaml_value(item) for key, item in value.items()}
        case tuple():
            return Tagged("tuple", to_yaml_value(list(value)))
        case set() | frozenset():
            return Tagged(type(value).__name__, to_yaml_value(sorted(value, key=repr)))
        case _ if hasattr(value, "dtype"):
            return _serialize_array(value)
        case complex():
            return Tagged("complex", [value.real, value.imag])
        case bytes():
            return Tagged("bytes", value.hex())
        case date():
            return Tagged("datetime" if isinstance(value, datetime) else "date", value.isoformat())
        case timedelta():
            parts = ("days", "seconds", "microseconds")
            return Tagged("timedelta", {part: getattr(value, part) for part in parts})
        case Series() | Table():
            return Tagged(
                "series" if isinstance(value, Series) else "dataframe", _serialize_labelled(value)
            )
        case Figure(panels):
            return Tagged("figure", to_yaml_value(panels))
        case Raised(names, message):
            return Tagged("raised", [names, message])
        case Opaque(description):
            return Tagged("opaque", description)
        case Code(name):
            return Tagged("function", name)
    return value


def _serialize_array(value: Any) -> Any:
    if not hasattr(value, "__len__") or isinstance(value, str):  # a numpy scalar
        return to_yaml_value(value.item())
    dtype = "strings" if value.dtype.kind == "U" else value.dtype.name
    if dtype not in DTYPES:
        raise ValueError(f"an array of {dtype} cannot be written as YAML")
    items = to_yaml_value(value.tolist()) if value.dtype.kind == "c" else value.tolist()
    if value.ndim == 0 or 0 in value.shape[:-1]:
        items = {"shape": list(value.shape), "values": items}
    return Tagged("array" if dtype == "float64" else dtype, items)


def _serialize_labelled(value: Series | Table) -> Any:
    fields = to_yaml_value(vars(value))
    if isinstance(value, Table) and len(set(value.names)) == len(value.names):
        fields["columns"] = dict(zip(fields.pop("names"), fields["columns"], strict=True))
    return fields


class SpecDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        # YAML 1.1, which the dumper follows, would leave the text 1e-9 without quotes.
        needs_quotes = len(text) > 1000 or resolve_scalar(text) != text or not text.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)

    def represent_integer(self, number: int) -> yaml.Node:
        text = str(number) if number.bit_length() < 10_000 else hex(number)
        return self.represent_scalar("tag:yaml.org,2002:int", text)

    def represent_tagged(self, tagged: Tagged) -> yaml.Node:
        node = self.represent_data(tagged.value)
        node.tag = f"!{tagged.tag}"
        if isinstance(node, yaml.CollectionNode):
            node.flow_style = True
        return node


SpecDumper.add_representer(str, SpecDumper.represent_text)
SpecDumper.add_representer(int, SpecDumper.represent_integer)
SpecDumper.add_representer(Tagged, SpecDumper.represent_tagged)


def dump_yaml(data: Any) -> str:
    """Serialize `data`, which may be any value that the wire format supports."""
    return yaml.dump(
        to_yaml_value(data),
        Dumper=SpecDumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )
