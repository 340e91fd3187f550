"""Convert the LaTeX that Kattis statements commonly use into Markdown. Formulas are kept."""

import re

_PROTECTED = re.compile(
    r"\\begin\{(?:verbatim|lstlisting)\}(?P<code>.*?)\\end\{(?:verbatim|lstlisting)\}"
    r"|\\verb(?P<delimiter>[^\w\s])(?P<inline_code>.*?)(?P=delimiter)"
    r"|(?P<comment>(?<!\\)%[^\n]*\n?)"
    r"|(?<!\\)\\\[(?P<display>.*?)\\\]|\\\((?P<inline>.*?)\\\)"
    r"|(?P<environment>\\begin\{(?:equation|align)\*?\}.*?\\end\{(?:equation|align)\*?\})"
    r"|(?<!\\)(?:\$\$.*?\$\$|\$.*?(?<!\\)\$)",
    re.DOTALL,
)
_ARGUMENT = r"\{([^{}]*)\}"
_IMAGE = re.compile(
    r"\\illustration\{[^{}]*\}\{([^{}]*)\}\{(?:[^{}]|\{[^{}]*\})*\}"
    r"|\\includegraphics(?:\[[^\]]*\])?\{([^{}]*)\}"
)
_SUBSTITUTIONS = (
    (r"``|''", '"'),
    (rf"\\problemname{_ARGUMENT}", ""),
    (rf"\\section\*?{_ARGUMENT}", r"\n## \1\n"),
    (rf"\\(?:subsection|paragraph)\*?{_ARGUMENT}", r"\n### \1\n"),
    (rf"\\texttt{_ARGUMENT}", r"`\1`"),
    (r"\{\\tt ([^{}]*)\}", r"`\1`"),
    (rf"\\(?:emph|textit|caption){_ARGUMENT}", r"*\1*"),
    (r"\{\\(?:em|it) ([^{}]*)\}", r"*\1*"),
    (rf"\\textbf{_ARGUMENT}", r"**\1**"),
    (r"\{\\bf ([^{}]*)\}", r"**\1**"),
    (rf"\\href{_ARGUMENT}{_ARGUMENT}", r"[\2](\1)"),
    (rf"\\url{_ARGUMENT}", r"<\1>"),
    (rf"\\footnote{_ARGUMENT}", r" (\1)"),
    (r"\\(?:begin|end)\{(?:itemize|enumerate|center|figure|table|quote)\}(?:\[[^\]]*\])?", "\n"),
    (r"\\item\b\s*", "- "),
    (rf"\\(?:label|vspace\*?){_ARGUMENT}", ""),
    (r"\\(?:noindent|centering|newpage|medskip|bigskip|smallskip)\b", ""),
    (r"\\l?dots\b(?:\{\})?", "…"),
    (r"(?<!\\)~", " "),
    (r"\\\\", "  "),
    (r"(?m)^[ \t]+", ""),
    (r"\n{3,}", "\n\n"),
)


def find_title(latex: str) -> str:
    match = re.search(rf"\\problemname{_ARGUMENT}", latex)
    return match[1].strip() if match else ""


def convert_latex(latex: str) -> tuple[str, list[str]]:
    """Return the Markdown, and the images and commands that were not converted."""
    fragments: list[str] = []

    def protect_fragment(match: re.Match[str]) -> str:
        if match["comment"]:
            return ""
        templates = {
            "code": "```{}```",
            "inline_code": "`{}`",
            "display": "$${}$$",
            "environment": "$${}$$",
            "inline": "${}$",
        }
        key = next((key for key in templates if match[key] is not None), None)
        fragments.append(templates[key].format(match[key]) if key else match[0])
        return f"\0{len(fragments) - 1}\0"

    text = _PROTECTED.sub(protect_fragment, latex.replace("\0", ""))
    omissions = ["".join(names) for names in _IMAGE.findall(text)]
    text = re.sub(
        r"(?s)\\begin\{tabular\}[^\n]*(.*?)\\end\{tabular\}", _convert_table, _IMAGE.sub("", text)
    )
    for pattern, replacement in _SUBSTITUTIONS * 2:  # the second pass converts nested commands
        text = re.sub(pattern, replacement, text)
    omissions += sorted(set(re.findall(r"\\[A-Za-z]+", text)))
    return re.sub("\0(\\d+)\0", lambda match: fragments[int(match[1])], text).strip(), omissions


def _convert_table(match: re.Match[str]) -> str:
    body = re.sub(r"\\(?:hline|toprule|midrule|bottomrule)", "", match[1])
    rows = [
        [" ".join(cell.split()) for cell in re.split(r"(?<!\\)&", row)]
        for row in body.split("\\\\")
        if row.strip()
    ]
    rows[1:1] = [["---"] * len(row) for row in rows[:1]]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
