import pytest

from judge.errors import SpecError
from judge.lessons.lesson import Section, find_image_files, get_statement, load_lesson
from tests.lessons.example import FILES, SPEC, make_lesson_challenge

REFERENCE = FILES["reference.py"]


def test_sections_split_at_headings_but_not_inside_code(make_challenge):
    text = "# Title\nOpening.\n\n## One\n```\n## a comment\n```\n### Deeper\n\nTwo\n---\nEnd.\n"
    utf16_crlf_bytes = text.replace("\n", "\r\n").encode("utf-16")
    lesson = load_lesson(
        make_challenge(SPEC, reference=REFERENCE, **{"lesson.md": utf16_crlf_bytes})
    )
    assert lesson.title == "Title"
    assert lesson.sections == [
        Section("", "Opening."),
        Section("One", "```\n## a comment\n```\n### Deeper"),
        Section("Two", "End."),
    ]


def test_lesson_file_is_optional(make_challenge):
    challenge = make_challenge(SPEC, reference=REFERENCE)
    lesson = load_lesson(challenge)
    assert (lesson.title, lesson.sections, lesson.questions) == ("example", [], [])
    assert get_statement(challenge) == ""


def test_statement_replaces_images_with_alt_text(make_challenge):
    assert "*(Image: The lengths.)*" in get_statement(make_lesson_challenge(make_challenge))


def test_find_image_files_returns_only_referenced_images(make_challenge):
    files = {"lesson.md": "![a](./a.png) ![b](reference.py)", "a.png": b"a", "unused.png": b"b"}
    assert find_image_files(make_challenge(SPEC, reference=REFERENCE, **files)) == ["a.png"]


QUIZ_WITHOUT_CORRECT_ANSWER = (
    "questions: [{ask: q, answers: [{text: a, why: b}, {text: c, why: d}]}]"
)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("teaching.yaml", "show:", "shows:", "teaching.yaml:6: unknown key 'shows'; did you mean"),
        (
            "teaching.yaml",
            "values:",
            f"{QUIZ_WITHOUT_CORRECT_ANSWER}\n        values:",
            ":1: no answer has",
        ),
        ("teaching.yaml", "points: [lengths, scaled]", "zero: true", ":8: a panel needs"),
        ("lesson.md", "plot:scaled", "plot:scale", "lesson.md:5: unknown plot 'scale'; did you"),
    ],
)
def test_invalid_lesson_is_reported_with_line_number(make_challenge, file, old, new, message):
    with pytest.raises(SpecError, match=message):
        load_lesson(make_lesson_challenge(make_challenge, file, old, new))
