"""Render one result as text. Colour is redundant with the text; click strips it for a pipe."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, groupby

from click import style

from judge.feedback.summary import (
    format_headline,
    format_hidden_notice,
    format_manual_notice,
    format_points,
    format_question_status,
    format_question_title,
    group_by_question,
    suggest_next_step,
)
from judge.results import CaseDetail, CaseResult, QuestionResult, Result
from judge.text import escape_control_characters

MAX_OUTPUT_LINES = 12
DIFF_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
LABEL_WIDTH = 16
_WATCH_FOOTER_LINES = 4  # the "Watching" message, its margins and the cursor's line
VERDICT_LABELS = {"memory": "OUT OF MEMORY"}


def render_result(result: Result, width: int = 80) -> str:
    """Redact the result first if a learner will read it."""
    writer = _TextWriter(width)
    is_passed = result.status == "passed"
    next_step = suggest_next_step(result)
    title = f"{result.challenge}: {format_headline(result)}"
    writer.write_paragraph(
        "PASSED  " if is_passed and result.cases else "",
        title,
        "green" if is_passed else "yellow" if result.score else "red",
        style_text=True,
    )
    writer.write_paragraph("Next: ", next_step, "cyan")
    for diagnosis in result.diagnoses[1:]:
        writer.write_paragraph("Also: ", diagnosis.message, "cyan")
    _write_repair(writer, result)
    writer.write_paragraph("", format_hidden_notice(result), "yellow", style_text=True)
    if result.cases:
        writer.write_paragraph("", format_manual_notice(result))
    writer.write_blank_line()
    for note in result.notes:
        writer.write_paragraph("Note: ", "" if note == next_step else note, "yellow")
    _write_example(writer, result)
    if result.questions and result.score is not None:
        for question, cases in group_by_question(result):
            _write_question(writer, question, cases, next_step)
    else:
        _write_cases(writer, list(result.cases), next_step)
    return "\n".join(writer.lines).rstrip()


def render_explanation(scored: Result, explained: Result, width: int = 80) -> str:
    """Render what the repair search added to `scored`, which is already printed."""
    writer = _TextWriter(width)
    for diagnosis in explained.diagnoses:
        if diagnosis not in scored.diagnoses:
            writer.write_paragraph("Hint: ", diagnosis.message, "cyan")
    _write_repair(writer, explained)
    if not scored.example and all(case.detail != explained.example for case in scored.cases):
        _write_example(writer, explained)
    return "\n".join(writer.lines)


def _write_repair(writer: "_TextWriter", result: Result) -> None:
    for edit in result.repair.edits if result.repair else ():
        writer.write_paragraph("Hint: ", edit.message, "cyan")


def _write_example(writer: "_TextWriter", result: Result) -> None:
    if result.example:
        writer.write_blank_line()
        writer.write_paragraph("", "A small input that fails", "cyan", style_text=True)
        writer.write_detail(result.example)


def fit_to_screen(text: str, screen_line_count: int) -> str:
    """Keep the first lines of `text`, which hold the diagnosis, so that they do not scroll away."""
    lines, max_line_count = text.split("\n"), max(screen_line_count - _WATCH_FOOTER_LINES, 4)
    if len(lines) <= max_line_count:
        return text
    omitted_count = len(lines) - max_line_count + 1
    notice = f"... {omitted_count:,} more lines without --watch"
    return "\n".join([*lines[: max_line_count - 1], style(notice, dim=True)])


def _write_question(
    writer: "_TextWriter", question: QuestionResult | None, cases: list[CaseResult], next_step: str
) -> None:
    is_passed = all(case.verdict == "passed" for case in cases)
    label, colour = ("PASSED", "green") if is_passed else ("FAILED", "red")
    if not is_passed and any(case.points for case in cases):
        label, colour = "PARTIAL", "yellow"
    if not cases:
        label, colour = "MANUAL" if question and question.manual else "HIDDEN", "yellow"
    heading = "Other cases"
    if question:
        heading = f"{format_question_title(question)} ({format_question_status(question, cases)})"
    writer.write_paragraph(f"{label}  ", heading, colour)
    if not is_passed:
        with writer.indent_lines():
            _write_cases(writer, cases, next_step)
        writer.write_blank_line()


def _write_cases(writer: "_TextWriter", cases: list[CaseResult], next_step: str) -> None:
    failed_cases = [case for case in cases if case.verdict != "passed"]
    _write_visible_cases(writer, [case for case in failed_cases if not case.hidden], next_step)
    # Hints concern return values, so they are omitted while every visible case raises an error.
    show_hints = {case.verdict for case in cases if not case.hidden} != {"error"}
    _write_hidden_cases(writer, [case for case in failed_cases if case.hidden], show_hints)
    if failed_cases:
        writer.write_blank_line()
        writer.write_paragraph(
            "Passed: ",
            _format_case_names([case for case in cases if case.verdict == "passed"]),
            "green",
        )


def build_detail_rows(detail: CaseDetail, case_type: str = "call") -> list[tuple[str, str]]:
    actual_label = "you returned" if case_type == "call" else "actual"
    value_rows = [("expected", detail.expected), (actual_label, detail.actual)]
    if detail.diff:
        value_rows = []
    rows = [*detail.inputs.items(), *value_rows, ("traceback", detail.traceback)]
    return [(name, text) for name, text in rows if text]


def _write_visible_cases(writer: "_TextWriter", cases: list[CaseResult], next_step: str) -> None:
    """Write an error or skip reason once for all consecutive cases that share it."""
    for _, group in groupby(cases, _get_grouping_key):
        case, *other_cases = grouped_cases = list(group)
        writer.write_blank_line()
        if case.detail is None:
            writer.write_paragraph(_format_verdict(case), _format_cases(grouped_cases), "red")
            writer.write_paragraph("  ", "" if case.message == next_step else case.message)
            continue
        writer.write_paragraph(_format_verdict(case), _format_cases([case]), "red")
        writer.write_paragraph("  ", case.message)
        writer.write_detail(case.detail, case.type)
        writer.write_paragraph("  Hint: ", case.hint)
        if other_cases:
            writer.write_blank_line()
            writer.write_paragraph(
                _format_verdict(case), f"The same in {_format_cases(other_cases)}", "red"
            )


def _get_grouping_key(case: CaseResult) -> object:
    return id(case) if case.detail and case.verdict != "error" else (case.message, not case.detail)


def _write_hidden_cases(writer: "_TextWriter", cases: list[CaseResult], show_hints: bool) -> None:
    if cases:
        writer.write_blank_line()
        writer.write_paragraph("", "Hidden cases that did not pass", "red", style_text=True)
    for (verdict, hint), group in groupby(
        cases, lambda case: (_format_verdict(case), case.hint if show_hints else "")
    ):
        writer.write_paragraph(f"  {verdict}", _format_cases(list(group)), "red")
        writer.write_paragraph("    Hint: ", hint)


def _format_verdict(case: CaseResult) -> str:
    return VERDICT_LABELS.get(case.verdict, case.verdict.upper()) + "  "


def _format_case_names(cases: list[CaseResult]) -> str:
    suffix = f" and {len(cases) - 12:,} more" if len(cases) > 12 else ""
    return ", ".join(case.name for case in cases[:12]) + suffix


def _format_cases(cases: list[CaseResult]) -> str:
    points, max_points = sum(case.points for case in cases), sum(case.max_points for case in cases)
    return f"{_format_case_names(cases)} ({format_points(points)}/{format_points(max_points)})"


class _TextWriter:
    """Accumulates lines wrapped to `width`, with control characters escaped."""

    def __init__(self, width: int) -> None:
        self.width = max(width, 40)
        self.lines: list[str] = []
        self.tracebacks: set[str] = set()

    @contextmanager
    def indent_lines(self) -> Iterator[None]:
        """Indent the lines written in the block, and omit a leading blank line."""
        start = len(self.lines)
        self.width -= 2
        yield
        self.width += 2
        block = dropwhile(lambda line: not line, self.lines[start:])
        self.lines[start:] = [line and f"  {line}" for line in block]

    def write_blank_line(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def write_paragraph(
        self, label: str, text: str, colour: str | None = None, style_text: bool = False
    ) -> None:
        """Write `text` with a hanging indent after `label`; write nothing if `text` is empty."""
        for line in _wrap_text(text, self.width - len(label)) if text else ():
            prefix = style(label, fg=colour, bold=True) if colour and label.strip() else label
            self.lines.append(prefix + (style(line, fg=colour, bold=True) if style_text else line))
            label = " " * len(label)

    def write_detail(self, detail: CaseDetail, case_type: str = "call") -> None:
        rows = [
            row
            for row in build_detail_rows(detail, case_type)
            if row != ("traceback", detail.traceback)
        ]
        max_name_length = max((len(name) for name, _ in rows), default=0)
        for name, text in rows:
            label = escape_control_characters(name)[:LABEL_WIDTH]
            self.write_paragraph(f"  {label:{min(max_name_length, LABEL_WIDTH)}}  ", text)
        if detail.diff:
            self.lines.append("  Difference:")
        for line in detail.diff.splitlines():
            for part in _wrap_text(line, self.width - 6):
                self.lines.append(f"    | {style(part, fg=DIFF_COLOURS.get(line[:1]))}")
        self._write_quoted("You printed:", detail.output, MAX_OUTPUT_LINES)
        if detail.traceback not in self.tracebacks:
            self.tracebacks.add(detail.traceback)
            self._write_quoted("Traceback:", detail.traceback, 3 * MAX_OUTPUT_LINES)

    def _write_quoted(self, heading: str, text: str, max_lines: int) -> None:
        """Prefix each line with `|`, to distinguish the learner's output from the judge's."""
        lines = _wrap_text(text.rstrip(), self.width - 6) if text.strip() else []
        if len(lines) > max_lines:
            edge_line_count = max_lines // 2
            lines[edge_line_count:-edge_line_count] = [
                f"... {len(lines) - 2 * edge_line_count:,} lines left out ..."
            ]
        if lines:
            self.lines += [f"  {heading}", *(f"    | {line}".rstrip() for line in lines)]


def _wrap_text(text: str, width: int) -> list[str]:
    lines = []
    for line in escape_control_characters(text).expandtabs(4).split("\n"):
        # NUL cannot occur after escaping; it prevents a line break between a key and its value.
        protected_line = line.replace("': ", "':\0")
        parts = (
            textwrap.wrap(protected_line, width, break_on_hyphens=False)
            if len(line) > width
            else [line]
        )
        lines += [part.replace("\0", " ") for part in parts]
    return lines
