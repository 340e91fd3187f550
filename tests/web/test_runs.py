"""Runs, downloads and tables on a course site with every case type."""

import html
import io
import re
import zipfile

import pytest

from judge.services.course_edits import adopt_course
from judge.storage.accounts import Account
from judge.storage.database import Database
from judge.web.app import create_app
from judge.web.site import Site
from tests.web.case_type_site import TOTAL_CODE, build_lab, write_course
from tests.web.conftest import CourseHarness
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE

PRINTING_CODE = CORRECT_CODE.replace("    return", "    print('<size>', len(r))\n    return")


@pytest.fixture(scope="module")
def site(tmp_path_factory, grader):
    directory = tmp_path_factory.mktemp("case-types")
    with Database(directory / "grades") as database:
        adopt_course(database, write_course(directory))
        harness = CourseHarness(Site(database, grader, "http://127.0.0.1:8000"))
        yield harness
        harness.site.jobs.close()


@pytest.fixture
def learner(site):
    site.app = create_app(site.site)  # resets the rate limits
    return site.sign_in_learner()


def post_code(client, challenge, action="run", **fields):
    response = client.post_fragment(f"/a/hw1/c/{challenge}/{action}", **fields)
    return client.poll_until_done(response)


def get_text(response):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())


def run_with_arguments(client, code=PRINTING_CODE, **arguments):
    fields = {f"input:0:{name}": text for name, text in arguments.items()}
    return post_code(client, CHALLENGE_NAME, code=code, custom="0", **fields)


def test_run_shows_output_of_passed_visible_cases_and_top_level_code(learner):
    text = get_text(post_code(learner, CHALLENGE_NAME, code=PRINTING_CODE + "print('loaded')"))
    assert "5 of 5 visible cases passed" in text
    assert "Top-level code loaded" in text
    assert "two misses cancel <size> 2" in text
    assert text.count("<size>") == 5


def test_run_never_sends_a_hidden_input_for_a_learner(learner):
    text = get_text(post_code(learner, "total", code="print(input())", hidden="1"))
    assert "two numbers 3 4" in text
    assert "90210" not in text
    response = post_code(learner, "total", code="print(input())", custom="1")
    assert response.status_code == 400
    assert "90210" not in learner.get_text("/a/hw1/c/total/code")


def test_own_arguments_get_the_declared_types_and_no_expected_value(learner):
    text = get_text(
        run_with_arguments(learner, observed="np.array([5, 7, 9])", predicted="(1,1,1)")
    )
    assert "Returned {'bias': 6.0" in text
    assert "<size> 3" in text
    assert "Expected" not in text
    assert "'bias': nan" in get_text(run_with_arguments(learner, observed="[nan, -inf]"))


def test_invalid_arguments_are_explained_and_never_evaluated(learner, tmp_path):
    marker_path = tmp_path / "evaluated"
    for text in (
        f"open({str(marker_path)!r}, 'w')",
        f"array(open({str(marker_path)!r}, 'w'))",
        "9**9**9",
        "[1, 2",
        "-" * 9000 + "1",
        "[" * 4000 + "]" * 4000,
        "{[1]: 2}",
        "\0",
        "9" * 5000,
    ):
        assert "observed is not a Python literal" in get_text(
            run_with_arguments(learner, observed=text)
        )
    for text in ("['a']", "...", "[[1], [1, 2]]", "{1: 2}", "1" + "0" * 400):
        assert "observed: " in get_text(run_with_arguments(learner, observed=text))
    assert "at most 10,000" in get_text(run_with_arguments(learner, observed="1" * 10_001))
    assert not marker_path.exists()


def test_own_stdin_and_arguments_reach_a_program(learner):
    fields = {"code": TOTAL_CODE + "sys.exit(3)", "custom": "0", "input:0:stdin": "10 20\r\n"}
    text = get_text(post_code(learner, "total", **fields, **{"input:0:argv": "'a b' $HOME"}))
    assert "30 ['a b', '$HOME']" in text
    assert "Exit status 3" in text
    text = get_text(post_code(learner, "total", **fields, **{"input:0:argv": "'a"}))
    assert "No closing quotation" in text


def test_runs_on_own_input_share_the_rate_limit(learner):
    statuses = [post_code(learner, "total", code="x", custom="9").status_code for _ in range(60)]
    assert set(statuses) == {400}
    assert run_with_arguments(learner).status_code == 429


@pytest.mark.parametrize(
    ("challenge", "code", "line"),
    [
        (CHALLENGE_NAME, CORRECT_CODE.replace("observed - ", "observd - "), 4),
        (CHALLENGE_NAME, CORRECT_CODE.replace("predicted):", "predicted)"), 3),
        ("total", "x = 1\nprint(x / 0)\n", 2),
    ],
)
def test_failing_line_is_marked(learner, challenge, code, line):
    for fields in ({}, {"custom": "0"}):
        response = post_code(learner, challenge, code=code, **fields)
        assert re.findall(r'line="(\d+)" data-marker-type="error"', response.text) == [str(line)]
        assert "Hint:" not in response.text


def test_diagnosis_leads_and_replaces_the_hints(learner):
    text = get_text(post_code(learner, CHALLENGE_NAME, code=NEGATED_CODE))
    assert (
        text.index("opposite sign") < text.index("one large miss") < text.index("more not passed")
    )
    assert "Hint:" not in text
    undiagnosed_code = CORRECT_CODE.replace("r.mean()", "r[0] * 0.37 + observed[-1]")
    assert "Hint:" in get_text(post_code(learner, CHALLENGE_NAME, code=undiagnosed_code))


def test_notebook_challenge_offers_own_values_and_visible_files(site, learner):
    factors = []
    for client in (learner, site.sign_in_learner("ben")):
        page = client.get_text("/a/hw1/c/lab/code")
        factors.append(re.search(r"<dt>factor</dt><dd>(\d+)", page)[1])
        assert f"Multiply the total by {factors[-1]}" in page
        archive = zipfile.ZipFile(io.BytesIO(client.get("/a/hw1/c/lab/files.zip").data))
        assert archive.namelist() == ["lab.ipynb", "data/readings.txt"]
        assert f"factor = {factors[-1]}" in archive.read("lab.ipynb").decode()
    assert factors[0] != factors[1]


def test_archive_access_by_role(site, learner):
    grader = site.sign_in(site.issue_link(Account("staff", "gita")))
    clients = [learner, grader, site.sign_in_staff(), site.create_anonymous_client()]
    statuses = [client.get("/a/hw1/c/lab/files.zip").status_code for client in clients]
    assert statuses == [200, 200, 200, 401]
    assert learner.get("/a/exam/c/total/files.zip").status_code == 403
    assert learner.get("/a/hw1/c/total/files.zip").status_code == 404
    assert learner.get("/static/1/ace/../../widgets.py").status_code == 404


def test_notebook_attempt_has_results_beside_each_question(site):
    client = site.sign_in_learner("dee")
    notebook = build_lab(scale_code="scaled = totl", outputs=[{"text": "saved <output>"}])
    upload = io.BytesIO(b"\xef\xbb\xbf" + notebook.encode()), "My Lab (1).ipynb"
    response = post_code(client, "lab", "submit", files=upload)
    path = re.search(r'href="([^"]+/attempts/(\d+))"', response.text)
    for page in (client.get(path[1]), site.sign_in_staff().get(f"/a/hw1/staff/attempts/{path[2]}")):
        _, _, first, second, third = page.text.split('class="notebook-section"')
        assert "saved &lt;output&gt;" in first and "q1: Read them" in first and "1/1" in first
        assert '<mark id="cell-5-L2"' in second and "0/2" in second
        assert "graded manually" in third


def test_tables_sort_and_filter(site):
    for learner_id, code in (("ben", NEGATED_CODE), ("cy", CORRECT_CODE), ("ada", "x = 1 / 0")):
        post_code(site.sign_in_learner(learner_id), CHALLENGE_NAME, "submit", code=code + "\n")
    staff = site.sign_in_staff()

    def list_learners(query, path="/a/hw1/staff"):
        return re.findall(r'scope="row"><a href="[^"]*id=(\w+)', staff.get_text(f"{path}?{query}"))

    assert list_learners("sort=-name") == ["dee", "cy", "ben", "ada"]
    assert list_learners("sort=section") == ["ben", "cy", "ada", "dee"]  # Lab 2, then Lab 10
    assert list_learners(f"sort=-challenge:{CHALLENGE_NAME}")[:2] == ["cy", "ben"]
    assert list_learners(f"sort=challenge:{CHALLENGE_NAME}")[-1] == "dee"  # no score is last
    assert list_learners("section=Lab 2&group=Red") == ["cy"]
    assert list_learners("status=partial&section=Lab 2&group=Blue") == ["ben"]
    assert list_learners(f"mistake={CHALLENGE_NAME}:sign") == ["ben"]
    assert list_learners("status=late") == []
    assert len(list_learners("sort=unknown&page=x")) == 4
    assert list_learners("sort=-total&section=Lab 2", "/staff/grades") == ["cy", "ben"]
    assert list_learners("status=excused", "/staff/grades") == []
