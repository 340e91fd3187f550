"""Build arrays, Series and tables from YAML lists and mappings."""

from typing import Any

from sandbox.wire.values import Series, Table


def build_array(value: Any, dtype: str) -> Any:
    import numpy as np

    shape = None
    if isinstance(value, dict) and value.keys() == {"shape", "values"}:
        shape, value = value["shape"], value["values"]
    elif isinstance(value, Series):
        value = value.values
    elif isinstance(value, Table):
        value = value.columns[0] if len(value.names) == 1 else [*zip(*value.columns, strict=True)]
    if value is None or isinstance(value, dict | set):
        raise ValueError("expected a list")
    try:
        inferred_array = np.asarray(value)
    except ValueError:
        raise ValueError("its rows differ in length") from None
    if inferred_array.dtype.kind == "c" and "complex" not in dtype:
        raise ValueError("it contains complex numbers; use complex128")
    with np.errstate(all="ignore"):
        array = np.array(value, dtype=str if dtype == "strings" else dtype)
    if array.dtype.kind in "biu" and not np.array_equal(array, inferred_array):
        raise ValueError(f"{dtype} cannot represent these values exactly")
    return array if shape is None else array.reshape(shape)


def build_column(values: Any) -> Any:
    """Return an array if `values` are numeric, with the dtype pandas infers; else a list."""
    import numpy as np

    if isinstance(values, Series):
        return values.values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values.tolist() if values.dtype.kind == "U" else values
    if not isinstance(values, list | tuple):
        raise ValueError("each column must be a list")
    types = set(map(type, values))
    if types == {bool} or (types == {int} and all(abs(item) < 2**63 for item in values)):
        return np.array(values)
    if types <= {int, float, type(None)} and types not in ({int}, {type(None)}):
        return np.array(values, dtype=float)
    if complex in types and types <= {int, float, complex}:
        return np.array(values, dtype=complex)
    return list(values)


def build_series(value: Any) -> Series:
    if isinstance(value, Table) and len(value.names) == 1:
        return Series(value.index, value.columns[0])
    if isinstance(value, Series):
        return value
    index = None
    if isinstance(value, dict):
        has_explicit_index = value.keys() == {"index", "values"}
        index = value["index"] if has_explicit_index else list(value)
        value = value["values"] if has_explicit_index else list(value.values())
    values = build_column(value)
    return Series(_build_labels(index, len(values)), values)


def build_table(value: Any) -> Table:
    if isinstance(value, Table):
        return value
    index = names = None
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        keys = dict.fromkeys(key for row in value for key in row)
        value = {key: [row.get(key) for row in value] for key in keys}
    elif not isinstance(value, dict):
        raise ValueError("expected {name: [values]} or a list of rows")
    elif value.keys() == {"index", "columns"} and isinstance(value["columns"], dict):
        index, value = value["index"], value["columns"]
    elif value.keys() == {"index", "names", "columns"}:  # the only form in which names can repeat
        index, names, value = value["index"], value["names"], dict(enumerate(value["columns"]))
    columns = [build_column(values) for values in value.values()]
    lengths = {len(values) for values in columns} or {len(index or ())}
    if len(lengths) > 1:
        raise ValueError("its columns differ in length")
    return Table(
        _build_labels(index, *lengths), _build_labels(names or list(value), len(columns)), columns
    )


def _build_labels(labels: Any, length: int) -> list[Any]:
    if labels is None:
        return list(range(length))
    if len(labels) != length:
        raise ValueError(f"it has {len(labels)} labels for {length} values")
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    return [tuple(label) if isinstance(label, list) else label for label in labels]
