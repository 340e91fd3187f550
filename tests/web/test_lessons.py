import re

from judge.spec.catalog import load_all_challenges
from judge.web import markup
from judge.web.lesson_pages import get_lesson_pages
from judge.web.views.lessons import MAX_INPUT_LENGTH
from tests.web.samples import CHALLENGE_NAME

CHALLENGE_URL = f"/c/{CHALLENGE_NAME}"
SPEC = "{format: 1, file: f.py, function: f, cases: [{name: one, args: [], expect: 1}]}"


def test_every_shipped_formula_renders_as_mathml():
    sections = [
        section
        for challenge in load_all_challenges()
        for section in get_lesson_pages(challenge).lesson.sections
    ]
    pages = "".join(markup.render_markdown(section.markdown) for section in sections)
    assert pages.count("<math") == pages.count('class="math') > 10
    assert "$" not in pages
    assert "style=" not in pages.replace("displaystyle=", "")  # the CSP would block it


def test_lesson_html_is_escaped_and_prices_are_not_formulas():
    page = markup.render_markdown("<b>bold</b> costs $5 or $6, [here](javascript:alert(1))")
    assert ("<b>" in page, "<a" in page, "$5 or $6" in page) == (False, False, True)


def test_challenge_url_redirects_to_saved_progress(course):
    ada = course.sign_in_learner()
    assert ada.get(CHALLENGE_URL).location == f"{CHALLENGE_URL}/lesson/1"
    ada.get_text(f"{CHALLENGE_URL}/lesson/1")
    assert ada.get(CHALLENGE_URL).location == f"{CHALLENGE_URL}/lesson/2"
    assert "Lesson 1 / " in ada.get_text("/")
    ada.post(f"{CHALLENGE_URL}/draft", code="# begun")
    assert ada.get(CHALLENGE_URL).location == f"{CHALLENGE_URL}/code"
    assert course.sign_in_learner("ben").get(CHALLENGE_URL).location == f"{CHALLENGE_URL}/lesson/1"


def test_challenge_without_lesson_renders_its_pages(create_course, make_challenge):
    ada = create_course(make_challenge(SPEC)).sign_in_learner()
    assert "f.py" in ada.get_text("/c/example")
    assert "Step by step" in ada.get_text("/c/example/steps")
    assert ada.get("/c/example/lesson/1").status_code == 404


def test_only_images_referenced_by_lesson_are_served(create_course, make_challenge):
    files = {"lesson.md": "![A map](./img/mäp.png)", "img/mäp.png": b"map", "key.png": b"key"}
    ada = create_course(make_challenge(SPEC, **files)).sign_in_learner()
    image_url = re.search(r'src="(/c/.+?)"', ada.get_text("/c/example/lesson/1"))[1]
    assert ada.get(image_url).data == b"map"
    assert ada.get("/c/example/pictures/key.png").status_code == 404


def test_worked_example_rejects_hidden_cases_and_oversize_input(course):
    ada = course.sign_in_learner()
    assert "frosty" not in ada.get_text(f"{CHALLENGE_URL}/steps")
    for name in ("a door left open", "a frosty month #1"):
        for path in ("steps", "pictures/plot:residuals"):
            assert (
                ada.get(f"{CHALLENGE_URL}/{path}", query_string={"example": name}).status_code
                == 404
            )
    oversize_form = {"field:observed": "1," * MAX_INPUT_LENGTH, "field:predicted": "1"}
    assert ada.post_fragment(f"{CHALLENGE_URL}/steps", **oversize_form).status_code == 413
