"""Convert a common subset of LaTeX to Unicode for a terminal. Other commands are unchanged."""

import re
import unicodedata
from contextlib import suppress

_SYMBOLS = {
    "sum": "Σ",
    "prod": "Π",
    "times": "×",
    "cdot": "·",
    "pm": "±",
    "infty": "∞",
    "to": "→",
    "le": "≤",
    "leq": "≤",
    "ge": "≥",
    "geq": "≥",
    "ne": "≠",
    "neq": "≠",
    "approx": "≈",
    "dots": "…",
    "ldots": "…",
    "lambda": "λ",
    "left": "",
    "right": "",
    "quad": " ",
    ",": " ",
    **{name: name for name in ("log", "ln", "exp", "min", "max", "sin", "cos", "tan")},
}
_ACCENTS = {"hat": "\u0302", "bar": "\u0304", "tilde": "\u0303"}
_SCRIPTS = {
    "^": dict(zip("0123456789+-n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", strict=True)),
    "_": dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True)),
}
_GROUP_PATTERN = r"\{([^{}]*)\}"
_INNERMOST_COMMAND_PATTERN = re.compile(
    rf"\\[dt]?frac{_GROUP_PATTERN}{_GROUP_PATTERN}|(\\(?![dt]?frac)[a-z]+|[_^]){_GROUP_PATTERN}|([_^])([^\W_])"
)
# Code spans match first, so that a dollar sign inside one does not start a formula.
_FORMULA_PATTERN = re.compile(
    r"(?P<ticks>`+)[^`]*(?P=ticks)|\\\$|\$\$(?P<block>[^$]+)\$\$"
    r"|\$(?!\s)(?P<inline>[^$\n]+)(?<!\s)\$(?!\d)"
)


def convert_formulas_to_text(markdown: str) -> str:
    def replace_formula(match: re.Match[str]) -> str:
        if not (latex := match["block"] or match["inline"]):
            return match[0]
        text = re.sub(r"([\\`*_|<\[])", r"\\\1", convert_latex_to_text(latex))
        return f"\n\n> {text}\n\n" if match["block"] else text

    return _FORMULA_PATTERN.sub(replace_formula, markdown)


def convert_latex_to_text(latex: str) -> str:
    text = re.sub(r"\\([A-Za-z]+|,)", _replace_symbol, latex)
    while (simplified := _INNERMOST_COMMAND_PATTERN.sub(_expand_command, text)) != text:
        text = simplified
    return " ".join(text.split())


def _replace_symbol(match: re.Match[str]) -> str:
    name = match[1]
    with suppress(KeyError):
        letter_case = "SMALL" if name.islower() else "CAPITAL"
        return unicodedata.lookup(f"GREEK {letter_case} LETTER {name.upper()}")
    return _SYMBOLS.get(name, match[0])


def _expand_command(match: re.Match[str]) -> str:
    numerator, denominator, command, body = (
        match[1],
        match[2],
        match[3] or match[5],
        match[4] or match[6] or "",
    )
    if numerator is not None:
        return f"{_parenthesize(numerator)} / {_parenthesize(denominator)}"
    name = command.lstrip("\\")
    if name in _SCRIPTS and set(body) <= _SCRIPTS[name].keys():
        return "".join(_SCRIPTS[name][character] for character in body)
    if name in _SCRIPTS:
        return f"[{body}]" if name == "_" else f"^{_parenthesize(body)}"
    if name in _ACCENTS:
        return unicodedata.normalize("NFC", body + _ACCENTS[name])
    if name == "sqrt":
        return f"√{_parenthesize(body)}"
    return body if name in ("text", "mathrm", "mathbf", "operatorname") else f"{name}({body})"


def _parenthesize(text: str) -> str:
    return text if re.fullmatch(r"[\w.]*", text) else f"({text})"
