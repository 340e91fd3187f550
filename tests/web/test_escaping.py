"""Escaping of arbitrary text in pages and exports. The learners are invented."""

import csv
import html
import io
import re
import zipfile

from tests.arbitrary_text import (
    CORRECT,
    EMITTERS,
    SPEC,
    assert_escaped,
    generate_submissions,
    generate_texts,
)

SEED = 13


def test_every_page_and_export_escapes_arbitrary_text(create_course, make_challenge):
    submissions = list(generate_submissions(SEED))
    texts = list(generate_texts(len(submissions), SEED, surrogates=[]))
    roster = io.StringIO()
    rows = [(f"s{index}", f"Name {text}") for index, text in enumerate(texts)]
    csv.writer(roster).writerows([("ID", "Name"), *rows])
    course = create_course(make_challenge(SPEC, reference=CORRECT), roster=roster.getvalue())
    staff = course.sign_in_staff()

    def check_page(client, path):
        response = client.get(path)
        assert response.status_code == 200, path
        assert_escaped(response.data, path, is_html="grades" not in path)

    for attempt_id, ((learner_id, text), (name, content)) in enumerate(
        zip(rows, submissions, strict=True), 1
    ):
        learner = course.sign_in_learner(learner_id)
        response = learner.submit_code(challenge="example", files=(io.BytesIO(content), name))
        assert_escaped(response.data, learner_id, is_html=True)
        assert staff.post("/staff/comment", id=learner_id, text=text).status_code == 303
        override = staff.post("/staff/override", id=learner_id, points="1", reason=text)
        assert override.status_code == 303
        check_page(staff, f"/staff/learner?id={learner_id}")
        check_page(learner, "/challenges")
        if attempt_id <= len(EMITTERS):  # the others are syntax errors, which may be rejected
            check_page(learner, f"/c/example/attempts/{attempt_id}")
            check_page(staff, f"/staff/attempts/{attempt_id}")
    for path in ("", "/report", "/people", "/settings", "/exports/grades", "/exports/report"):
        check_page(staff, f"/staff{path}")
    with zipfile.ZipFile(io.BytesIO(staff.get("/staff/exports/feedback").data)) as archive:
        assert len(archive.namelist()) >= len(EMITTERS)
        for name in archive.namelist():
            assert_escaped(archive.read(name), name, is_html=True)


def test_editor_preserves_control_characters(create_course, make_challenge):
    learner = create_course(make_challenge(SPEC, reference=CORRECT)).sign_in_learner()
    code = "\x0c\nred = '\x1b[31m\u2028</textarea>'"
    learner.post_fragment("/c/example/draft", code=code)
    page = learner.get("/c/example/code").text
    assert (
        html.unescape(re.search(r'<textarea id="code".*?>\n(.*?)</textarea>', page, re.S)[1])
        == code
    )


def test_formulas_cannot_inject_markup_or_links(create_course, make_challenge):
    lesson = (
        r"$\text{<b>bold</b>}$ $\href{javascript:alert(1)}{x}$ $\text{</mtext><injected>}$ "
        r"$\style{position:fixed}{y}$ $\color{a\" onclick=\"b}{z}$ $\frac{\alpha}{2} < 1$"
    )
    files = {"reference": CORRECT, "lesson.md": f"# Double\n\n{lesson}\n"}
    page = (
        create_course(make_challenge(SPEC, **files)).sign_in_learner().get("/c/example/code").text
    )
    formulas = "".join(re.findall("<math.*?</math>", page))
    assert "<mtext>&lt;b&gt;bold&lt;/b&gt;</mtext>" in formulas
    assert "<mfrac><mrow><mi>\N{GREEK SMALL LETTER ALPHA}</mi></mrow>" in formulas
    assert "<mo>&lt;</mo>" in formulas
    assert not re.search('javascript:|<injected|position:fixed|onclick="', page)
