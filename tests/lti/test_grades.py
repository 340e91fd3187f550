"""Grade delivery: release, changes, outages and concurrency."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from judge.services.course_edits import save_learner
from judge.services.lti.grades import LEASE_SECONDS, MAX_RETRY_SECONDS
from judge.services.lti.worker import LtiServices
from tests.lti.fake_platform import ADA, BEN
from tests.web.graded_class import STYLE_YAML, save_grade
from tests.web.term_site import CORRECT_CODE, VISIBLE_ONLY_CODE, submit_code

ADA_KEY, BEN_KEY = ("hw1", ADA), ("hw1", BEN)


def update_policy(site, **values):
    gradebook = site.get_gradebook("hw1")
    gradebook.set_policy(replace(gradebook.get_policy(), **values))


def override_total(site, points, learner="lms-11"):
    site.get_gradebook("hw1").add_override(learner, "", points, "test")


@pytest.fixture
def released(connected):
    update_policy(connected, release="immediately")
    return connected


def test_grade_is_held_until_the_deadline_then_follows_changes(create_lti_site, database_url):
    site = create_lti_site(database_url=database_url)
    site.connect_course()
    submit_code(site.sign_in_member(ADA), "hw1", VISIBLE_ONLY_CODE)
    site.run_worker()
    assert site.lms.scores == []
    site.move_to("08 12:01")
    site.run_worker()
    assert site.lms.grades == {ADA_KEY: 0.5, BEN_KEY: 0}
    for points in (2, 1.5, None):  # within one second
        override_total(site, points)
        site.run_worker()
    site.run_worker(600)
    ada_scores = [score["scoreGiven"] for score in site.lms.scores if score["userId"] == ADA]
    assert ada_scores == [1, 2, 1.5, 1]
    update_policy(site, extensions={"lms-12": "2 days"})
    site.run_worker()
    assert site.lms.grades == {ADA_KEY: 0.5, BEN_KEY: None}
    site.post_settings("platforms/remove")
    assert site.lti.grades.outbox.get_entries() == {}


def test_new_attempt_replaces_the_grade_without_clearing_it(released):
    ada = released.sign_in_member(ADA)
    for code in (VISIBLE_ONLY_CODE, CORRECT_CODE):
        submit_code(ada, "hw1", code)
        released.run_worker()
    assert [score["scoreGiven"] for score in released.lms.scores] == [1, 2]


def test_manual_grade_is_sent_once_the_question_is_graded(create_lti_site):
    connected = create_lti_site(extra_spec=STYLE_YAML)
    connected.connect_course()
    update_policy(connected, release="immediately")
    submit_code(connected.sign_in_member(ADA), "hw1", VISIBLE_ONLY_CODE)
    connected.run_worker()
    assert connected.lms.scores == []
    for adjustment in (4, 2):
        url = "/a/hw1/staff/grading/double/answers/1?question=style"
        save_grade(connected.staff, url, adjustment=adjustment)
        connected.run_worker()
    sent = [(score["scoreGiven"], score["scoreMaximum"]) for score in connected.lms.scores]
    assert sent == [(5, 7), (3, 7)]


def test_enqueued_grade_that_is_held_again_is_not_sent(released):
    override_total(released, 2)
    released.lti.grades.reconcile_grades()
    update_policy(released, release="never")
    released.lti.grades.deliver_scores(lambda: False)
    released.run_worker()
    assert released.lms.scores == []


def test_throttling_pauses_the_platform_for_retry_after(released):
    override_total(released, 2)
    override_total(released, 1, "lms-12")
    released.lms.faults["save_score"] = [("", 429, {"Retry-After": "900"})]
    released.run_worker()
    request_count = len(released.lms.requests)
    released.run_worker(890)
    assert len(released.lms.requests) == request_count
    released.run_worker(11)
    assert released.lms.grades == {ADA_KEY: 1, BEN_KEY: 0.5}


def test_outage_backs_off_and_then_sends_only_the_latest_grade(released):
    released.lms.faults["issue_token"] = [("", 503)] * 4
    override_total(released, 1)
    for _ in range(25):
        released.run_worker(1)
    assert len(released.lms.faults["issue_token"]) == 1
    override_total(released, 2)
    for _ in range(2):
        released.run_worker(60)
    assert [score["scoreGiven"] for score in released.lms.scores] == [2]


def test_rejected_grade_is_listed_and_does_not_block_others(released):
    save_learner(released.site.database, "lms-12", "Ben Müller", section="South")
    override_total(released, 2)
    override_total(released, 1, "lms-12")
    released.lms.faults["save_score"] = [("This assignment is still unpublished", 422)]
    released.run_worker()
    assert released.lms.grades == {BEN_KEY: 0.5}
    assert "still unpublished" in released.staff.get_text("/staff/lms/grades")
    grader = released.sign_in_grader("Sam", "South")
    assert "Ada" not in grader.get_text("/staff/lms/grades")
    grader.post("/staff/lms/grades", name="hw1")
    released.run_worker()
    assert [score["userId"] for score in released.lms.scores] == [BEN, BEN]
    released.staff.post("/staff/lms/grades")
    released.run_worker()
    assert released.lms.grades == {ADA_KEY: 1, BEN_KEY: 0.5}
    assert "Not yet delivered" not in released.staff.get_text("/staff/lms/grades")


def test_lost_response_revoked_token_and_change_in_flight(released):
    override_total(released, 1)
    released.run_worker()
    released.lms.tokens.clear()
    released.lms.on_score = lambda: ("", 500)  # after it has stored the score
    override_total(released, 2)
    released.run_worker()
    assert released.lms.grades == {ADA_KEY: 1}

    def change_grade():
        released.lms.on_score = lambda: None
        override_total(released, 0.5)
        released.lti.grades.reconcile_grades()

    released.lms.on_score = change_grade
    override_total(released, 1)
    released.run_worker()
    released.run_worker(MAX_RETRY_SECONDS)
    assert [score["scoreGiven"] for score in released.lms.scores] == [1, 2, 1, 0.5]


def test_claim_of_a_killed_process_expires(released):
    override_total(released, 2)
    released.lti.grades.reconcile_grades()
    outbox = released.lti.grades.outbox
    assert outbox.claim_entry(*outbox.get_entries().values(), LEASE_SECONDS)
    released.run_worker()
    assert released.lms.grades == {}
    released.run_worker(LEASE_SECONDS)
    assert released.lms.grades == {ADA_KEY: 1}


def test_concurrent_workers_send_each_grade_once(connected):
    for index in range(20):
        connected.lms.add_user(f"{100 + index}", f"Learner {index}")
    connected.lms.page_size = 50
    connected.sync_roster()
    connected.move_to("08 12:01")
    workers = [LtiServices(connected.site) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(LtiServices.run_cycle, workers))
    assert len(connected.lms.scores) == len(connected.lms.grades) == 22


def test_line_items_follow_the_lms(released):
    override_total(released, 2)
    released.run_worker()
    released.lms.line_items = {"copy": "judge:hw1", "foreign": "hw1"}
    released.lms.product = "canvas"
    released.launch(ADA, "select")
    released.run_worker(301)
    override_total(released, 1)
    released.run_worker()
    assert released.lms.grades == {ADA_KEY: 1, ("copy", ADA): 0.5}
    extension = released.lms.scores[-1]["https://canvas.instructure.com/lti/submission"]
    assert extension == {"new_submission": False}


def test_failing_roster_service_does_not_delay_grades(released):
    released.lms.faults["list_members"] = [("", 503)] * 10
    override_total(released, 2)
    released.run_worker(301)
    assert released.lms.grades == {ADA_KEY: 1}
    assert "503" in released.staff.get_text("/staff/lms")
