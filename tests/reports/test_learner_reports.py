import json
from xml.etree import ElementTree

from click import unstyle
from msgspec.structs import replace

from judge.feedback.redact import for_learner
from judge.reports import json_report, junit, terminal
from judge.results import CaseDetail, CaseResult, Diagnosis, Result

CONTROL_TEXT = "\x1b[2J[red]<b>&\x00\x9b\uffff\rPASSED"
DETAIL = CaseDetail(
    {"x": str(list(range(60)))}, "2.0", CONTROL_TEXT, f"{CONTROL_TEXT}\n" * 99, CONTROL_TEXT
)
HIDDEN_DETAIL = CaseDetail({"x": "secret"}, "secret", "secret", "secret", "secret")
FAILED_RESULT = Result(
    "ada",
    "sums",
    "failed",
    score=1.5,
    max_score=4,
    cases=(
        CaseResult("easy", False, "passed", 1, 1),
        CaseResult("twin", False, "wrong", 0.5, 1, CONTROL_TEXT, "Look again.", DETAIL),
        CaseResult("twin", False, "timeout", 0, 1, "Too slow.", "", CaseDetail()),
        CaseResult("late", True, "error", 0, 1, "secret", "Think big.", HIDDEN_DETAIL),
    ),
    diagnoses=(Diagnosis("sign", "Flip it."), Diagnosis("scale", "Halve it.")),
    notes=(CONTROL_TEXT,),
    behaviour="secret",
)


def render_lines(result):
    return unstyle(terminal.render_result(for_learner(result))).split("\n")


def test_redaction_keeps_only_the_name_verdict_points_and_hint():
    redacted = for_learner(FAILED_RESULT)
    assert "secret" not in repr(redacted)
    assert redacted.cases[1].hint == ""  # it could contradict the diagnosis
    assert for_learner(replace(FAILED_RESULT, diagnoses=())).cases[:3] == FAILED_RESULT.cases[:3]
    assert (
        replace(redacted.cases[3], message="secret", detail=HIDDEN_DETAIL) == FAILED_RESULT.cases[3]
    )


def test_first_lines_contain_the_score_and_the_next_step():
    assert render_lines(FAILED_RESULT)[:3] == [
        "sums: 1.5 of 4 points, 1 of 4 cases passed",
        "Next: Flip it.",
        "Also: Halve it.",
    ]
    assert (
        render_lines(replace(FAILED_RESULT, diagnoses=()))[1]
        == "Next: Start with the case 'twin'. Too slow."
    )


def test_text_fits_80_columns_and_control_characters_are_escaped():
    lines = render_lines(FAILED_RESULT)
    assert max(map(len, lines)) <= 80
    assert "\x1b[2J" not in terminal.render_result(FAILED_RESULT)
    assert any(line.startswith("    | \\x1b[2J[red]<b>") for line in lines)
    assert any("87 lines left out" in line for line in lines)


def test_handout_pass_reports_skipped_hidden_cases():
    result = Result("ada", "sums", "passed", 1, 1, FAILED_RESULT.cases[:1], hidden_remaining=7)
    assert "7 hidden cases were not run here, so this is not your final score." in render_lines(
        result
    )
    assert ElementTree.fromstring(junit.render_junit([result])).get("skipped") == "1"


def test_junit_is_well_formed_with_unique_names_and_both_message_and_body():
    root = ElementTree.fromstring(junit.render_junit([for_learner(FAILED_RESULT)]))
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [case.get("name") for case in root.iter("testcase")] == [
        "easy",
        "twin",
        "twin (2)",
        "late",
    ]
    failure = root.find(".//failure")
    assert "<b>&" in failure.get("message")
    assert "expected: 2.0" in failure.text
    assert "Flip it." in failure.text


def test_ungraded_result_is_not_reported_as_passed():
    result = Result("ada", "sums", "ungraded", None, 4, notes=("The sandbox broke.",))
    assert render_lines(result) == ["sums: Not graded", "Next: The sandbox broke."]
    assert ElementTree.fromstring(junit.render_junit([result])).get("errors") == "1"
    document = json.loads(json_report.render_json("native", [result], moved=[]))
    assert (document["format"], document["sandbox"], document["moved"]) == (1, "native", [])
    assert document["results"][0]["score"] is None


def test_error_shared_by_all_cases_is_printed_once():
    cases = tuple(
        CaseResult(
            name, name == "d", "error", 0, 1, "Oops.", f"Hint {name}.", CaseDetail({"x": name})
        )
        for name in "abcd"
    )
    assert render_lines(Result("ada", "sums", "failed", 0, 4, cases))[3:] == [
        "ERROR  a (0/1)",
        "  Oops.",
        "  x  a",
        "",
        "ERROR  The same in b, c (0/2)",
        "",
        "Hidden cases that did not pass",
        "  ERROR  d (0/1)",
    ]
    assert "    Hint: Think big." in render_lines(FAILED_RESULT)
