"""Learner-facing messages of the built-in diagnoses."""

from collections.abc import Iterable
from typing import NamedTuple

from judge.results import Diagnosis

# When several explain the same outputs, the first wins.
BUILT_IN_IDS = (
    "sign",
    "swapped-arguments",
    "squared",
    "scale",
    "rounded",
    "float32",
    "shape",
    "keys",
    "printed",
    "changed-input",
    "misnamed",
    "keeps-state",
    "constant",
)
_LENGTH_NOTE = "where n is the length of the input"
# {your} is the subject, such as "Your 'bias'", and {is} and {has} agree with it.
MESSAGE_TEMPLATES = {
    "sign": "{your} {has} the opposite sign. Check the order of the subtraction.",
    "swapped-arguments": (
        "Your function returns the correct values when {detail} are swapped. "
        "Check the order of its parameters, and of the calls inside it."
    ),
    "squared square": (
        "{your} {is} the square of the expected value. "
        "Look for a missing square root, or a square too many."
    ),
    "squared root": (
        "{your} {is} the square root of the expected value. "
        "Look for a square root too many, or a missing square."
    ),
    "scale": "{your} {is} off by the same factor every time. Check constants and units.",
    "scale factor": (
        "{your} {is} always {detail} times the expected value. Check constants and units."
    ),
    "scale sum": (
        f"{{your}} {{is}} n times too large, {_LENGTH_NOTE}. Is it a sum instead of a mean?"
    ),
    "scale mean": (
        f"{{your}} {{is}} n times too small, {_LENGTH_NOTE}. Is it a mean instead of a sum?"
    ),
    "scale n-1": "{your} {is} too large by n / (n - 1). Did you divide by n - 1 instead of n?",
    "scale n": "{your} {is} too small by (n - 1) / n. Did you divide by n instead of n - 1?",
    "scale root-sum": "{your} {is} sqrt(n) times too large. Is it a sum under the root?",
    "scale count": "{your} {is} a whole number of times too large. Is it a sum instead of a mean?",
    "scale root-mean": (
        "{your} {is} sqrt(n) times too small. Should you divide by n before the root?"
    ),
    "scale root-n-1": "{your} {is} too large, as if divided by n - 1 instead of n under the root.",
    "scale root-n": "{your} {is} too small, as if divided by n instead of n - 1 under the root.",
    "scale divisor": (
        "{your} {is} off by a factor that depends on the length of the input. "
        "Check what you divide by."
    ),
    "rounded": (
        "{your} {has} lost digits to rounding, or to a conversion to integers. "
        "Keep full precision, and round only for display."
    ),
    "float32": (
        "{your} {is} right to only about 7 digits, as happens with float32. Keep to float64."
    ),
    "shape": "{your} {has} the wrong number of dimensions. Print the shape after each step.",
    "shape broadcast": (
        "{your} {is} n by n where n values are expected: a column, shape (n, 1), was broadcast "
        "against a row, shape (n,). Keep both one-dimensional."
    ),
    "shape column": "{your} {is} a column, shape (n, 1), instead of shape (n,). Use ravel().",
    "shape scalar": (
        "{your} {is} a single number where several are expected. "
        "Look for a sum or mean too many, a missing axis, or a return inside a loop."
    ),
    "shape wrapped": "{your} {is} a list or array of one number. Return the number itself.",
    "shape array": "{your} {is} an array where one number is expected. Is a sum or mean missing?",
    "shape transposed": "{your} {has} rows and columns transposed.",
    "shape one": "{your} always {has} just one item. Is the return inside the loop?",
    "shape long": "{your} always {has} one item too many. Check your ranges and slices.",
    "shape short": "{your} always {has} one item too few. Check your ranges and slices.",
    "keys": "{your} {has} the wrong keys. Check them against the statement.",
    "keys labels": "{your} {has} the wrong row labels. Check the index against the statement.",
    "keys listed": "{your} {has} the wrong keys: {detail}.",
    "keys sequence": "{your} {is} a sequence. Return a dict, with each value under its key.",
    "printed": "Your function prints its answer and returns None. Use return instead of print.",
    "changed-input": (
        "Your function changes {detail}, which the caller still needs. "
        "Work on a copy: operations such as -= and .sort() act in place."
    ),
    "keeps-state": (
        "Your function is right on its first call, but not on later ones. It keeps something "
        "between calls: look for a global variable, or a default argument such as []."
    ),
    "constant": (
        "{your} {is} the same for every input. Check that it depends on the function's parameters."
    ),
    "constant variable": (
        "{your} {is} the same when the data changes. Compute it instead of typing the number."
    ),
    "scale single": "{your} {is} {detail} times the expected value. Check constants and units.",
    "scale single-hidden": "{your} {is} off by a round factor. Check constants and units.",
    "constant filled": "{your} {is} filled with one and the same value, whatever the input.",
    "constant none": (
        "{your} {is} always None. Is a return statement missing? "
        "Methods such as .sort() and .append() give None too."
    ),
}


class Finding(NamedTuple):
    id: str
    variant: str = ""
    detail: str = ""  # never from a hidden case


def build_diagnoses(findings: Iterable[tuple[Finding, str]]) -> list[Diagnosis]:
    """Build one diagnosis per id, in priority order, from (finding, field name) pairs."""
    subjects: dict[Finding, list[str]] = {}
    for finding, subject in findings:
        subjects.setdefault(finding, []).append(subject)
    messages_by_id: dict[str, list[str]] = {}
    for finding, names in subjects.items():
        messages_by_id.setdefault(finding.id, []).append(
            _format_message(finding, list(dict.fromkeys(names)))
        )
    return [
        Diagnosis(diagnosis_id, " ".join(messages_by_id[diagnosis_id]))
        for diagnosis_id in BUILT_IN_IDS
        if diagnosis_id in messages_by_id
    ]


def _format_message(finding: Finding, names: list[str]) -> str:
    variant = "divisor" if finding.variant.startswith("divisor") else finding.variant
    is_plural = len(names) > 1
    placeholders = {
        "your": "Your " + (f"{', '.join(names[:-1])} and {names[-1]}" if is_plural else names[0]),
        "is": "are" if is_plural else "is",
        "has": "have" if is_plural else "has",
        "detail": finding.detail,
    }
    return MESSAGE_TEMPLATES[f"{finding.id} {variant}".strip()].format_map(placeholders)
