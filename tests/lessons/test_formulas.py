import pytest

from judge.lessons.formulas import convert_formulas_to_text, convert_latex_to_text


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\text{RMSE} = \sqrt{\frac{\sum r^2}{n}}", "RMSE = √((Σ r²) / n)"),
        (r"\frac{a + b}{\frac{c}{d}}", "(a + b) / (c / d)"),
        (r"\frac{1}{n - 1}", "1 / (n - 1)"),
        (r"\hat{y} = \theta x_1", "ŷ = θ x₁"),
        (r"r_{t-1}^2 \le 0.5^{1/n}", "r[t-1]² ≤ 0.5^(1/n)"),
        (r"\frac{a \oint", r"\frac{a \oint"),
    ],
)
def test_latex_is_converted_to_unicode(latex, text):
    assert convert_latex_to_text(latex) == text


@pytest.mark.parametrize("text", ["It costs $5 or $6.", "`$x^2$`", "```\n$x^2$\n```", r"\$x^2\$"])
def test_non_formula_dollar_signs_are_unchanged(text):
    assert convert_formulas_to_text(text) == text


def test_markdown_characters_in_formula_are_escaped():
    assert convert_formulas_to_text("$|a*b*c|$") == r"\|a\*b\*c\|"
