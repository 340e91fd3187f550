"""The site shows a score first, and then a hint that draws only on what is released."""

import html
import re
import time

import pytest

from judge.course.policy import Policy
from tests.feedback.repair_samples import REFERENCE, SPEC, TWO_FAULTS
from tests.web.conftest import FRAGMENT_HEADERS, TIMEOUT_SECONDS


def wait_for_hints(client, response):
    """Follow `data-poll` like site.js. Return the text of the final fragment."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while match := re.search(r'data-poll="(.+?)"', response.text):
        assert time.monotonic() < deadline
        time.sleep(0.05)
        response = client.get(match[1], headers=FRAGMENT_HEADERS)
    return html.unescape(response.text)


@pytest.fixture
def course(create_course, make_challenge):
    challenge = make_challenge(SPEC, reference=REFERENCE, starter="", **{"statement.md": "# Task"})
    return create_course(challenge, policy=Policy(timezone="UTC", release="2999-01-01 00:00"))


def test_hint_uses_hidden_cases_only_after_release(course):
    learner = course.sign_in_learner()
    text = wait_for_hints(learner, learner.submit_code(TWO_FAULTS, "example"))
    assert "Line 3: check the comparison" in text
    assert "empty" not in text
    course.set_policy()
    text = wait_for_hints(learner, learner.get("/c/example/attempts/1", headers=FRAGMENT_HEADERS))
    assert "Line 2: an empty" in text
    assert "Line 3: check the comparison" in text
    assert "x <= item" not in text
    assert "x <= item" in course.sign_in_staff().get_text("/staff/attempts/1")
    assert len(course.gradebook.get_result_history("ada")) == 1


def test_run_shows_its_score_before_its_hint(course):
    learner = course.sign_in_learner()
    response = learner.poll_until_done(learner.post_fragment("/c/example/run", code=TWO_FAULTS))
    assert "3 of 6 visible cases passed" in response.text
    assert "check the comparison" not in response.text
    text = wait_for_hints(learner, response)
    assert "Line 3: check the comparison" in text
    assert "empty" not in text
