"""`--format junit`: one suite for each result. Redact the results first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from judge.feedback.summary import (
    format_headline,
    format_hidden_notice,
    format_points,
    format_question_status,
    format_question_title,
    group_by_question,
    suggest_next_step,
)
from judge.reports.terminal import build_detail_rows
from judge.results import CaseResult, Result
from judge.text import escape_control_characters

TAG_BY_VERDICT = {"wrong": "failure", "skipped": "skipped"}  # other failures use "error"


def render_junit(results: Iterable[Result]) -> bytes:
    root = Element("testsuites", name="judge")
    root.extend(list(map(_build_suite, results)))
    _set_counts(root)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _build_suite(result: Result) -> Element:
    suite = Element("testsuite", name=_escape_xml_text(result.challenge))
    if result.score is not None:
        properties = SubElement(suite, "properties")
        for name, value in _iter_scores(result):
            SubElement(properties, "property", name=name, value=format_points(value))
    name_counts: Counter[str] = Counter()

    def add_case(
        name: str,
        tag: str = "",
        failure_type: str = "",
        message: str = "",
        body: str = "",
        question_id: str = "",
    ) -> Element:
        name_counts[name] += 1  # GitLab drops a repeated name
        unique_name = name if name_counts[name] == 1 else f"{name} ({name_counts[name]})"
        # Jenkins splits the class name at a dot, into a package and a class.
        parts = filter(None, [result.challenge, question_id])
        class_name = ".".join(_escape_xml_text(part).replace(".", "_") for part in parts)
        case = SubElement(
            suite, "testcase", name=_escape_xml_text(unique_name), classname=class_name
        )
        if tag:
            SubElement(
                case, tag, type=failure_type, message=_escape_xml_text(message)
            ).text = _escape_xml_text(body or message)
        return case

    for question, cases in group_by_question(result):
        if question and question.manual and result.score is not None:
            title, status = format_question_title(question), format_question_status(question, [])
            add_case(title, "skipped", "manual", status, question_id=question.id)
        for case in cases:
            if case.verdict == "passed":
                add_case(case.name, question_id=case.question)
                continue
            tag, body = (
                TAG_BY_VERDICT.get(case.verdict, "error"),
                _format_failure_body(case, result),
            )
            element = add_case(case.name, tag, case.verdict, case.message, body, case.question)
            if case.detail and case.detail.output:
                SubElement(element, "system-out").text = _escape_xml_text(case.detail.output)
    if result.score is None:  # a suite without cases would count as passed
        add_case(
            "submission",
            "error",
            result.status,
            f"{format_headline(result)}. {suggest_next_step(result)}",
        )
    if result.hidden_remaining:
        add_case("hidden cases", "skipped", "skipped", format_hidden_notice(result))
    summary = [
        format_headline(result),
        *(diagnosis.message for diagnosis in result.diagnoses),
        *_list_repair_hints(result),
        *result.notes,
    ]
    if result.example:
        summary.append("A small input that fails:")
        summary += (f"{name}: {text}" for name, text in build_detail_rows(result.example))
    SubElement(suite, "system-out").text = _escape_xml_text("\n".join(summary))
    _set_counts(suite)
    return suite


def _iter_scores(result: Result) -> Iterator[tuple[str, float]]:
    totals = [("", result.score, result.max_score)]
    totals += [(f"{item.id}.", item.score, item.max_score) for item in result.questions]
    for prefix, score, max_score in totals:
        if score is not None:
            yield f"{prefix}score", score
        yield f"{prefix}max_score", max_score


def _format_failure_body(case: CaseResult, result: Result) -> str:
    """Diagnoses are repeated here because GitLab shows nothing that belongs to a suite."""
    rows = build_detail_rows(case.detail, case.type) if case.detail else []
    if case.detail and case.detail.diff:
        rows.append(("difference", f"\n{case.detail.diff}"))
    rows += [("hint", case.hint)] if case.hint else []
    rows += [("diagnosis", diagnosis.message) for diagnosis in result.diagnoses]
    rows += [("repair", message) for message in _list_repair_hints(result)]
    return "\n".join([case.message, *(f"{name}: {text}" for name, text in rows)])


def _list_repair_hints(result: Result) -> list[str]:
    return [edit.message for edit in result.repair.edits] if result.repair else []


def _set_counts(element: Element) -> None:
    tag_by_attribute = {
        "tests": "testcase",
        "failures": "failure",
        "errors": "error",
        "skipped": "skipped",
    }
    for name, tag in tag_by_attribute.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))


def _escape_xml_text(text: str) -> str:
    """Replace the characters that XML 1.0 forbids."""
    return escape_control_characters(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
