"""Roster synchronization, and the links between members and the site's users."""

from judge.services.course_edits import adopt_course, save_learner
from judge.web.links import write_new_links
from tests.lti.fake_platform import ADA, BEN, CLAIM, ROLE, TEACHER
from tests.web.term_site import CORRECT_CODE, submit_code

LMS_LEARNERS = {"lms-11": "Ada Okafor", "lms-12": "Ben Müller"}


def test_course_without_a_roster_file_enrolls_every_page(connected):
    assert connected.get_learner_names() == LMS_LEARNERS
    for index in range(300):
        connected.lms.add_user(f"uuid-{index}", f"Learner {index}", f"{index}@example.edu")
    connected.lms.add_user("20", "Suspended", status="Inactive")
    connected.lms.add_user("21", "Parent", role="Mentor")
    connected.lms.page_size = 50
    connected.run_worker(301)
    assert len(connected.get_learner_names()) == 302
    revision = connected.site.database.get_revision()
    connected.sync_roster()
    adopt_course(connected.site.database, connected.directory / "course.yaml")
    assert connected.site.database.get_revision() == revision
    assert write_new_links(connected.site, connected.directory) is None


def test_dropped_learner_loses_access_and_keeps_work(connected):
    ada = connected.sign_in_member(ADA)
    submit_code(ada, "hw1", CORRECT_CODE)
    save_learner(connected.site.database, "lms-11", "Ada O.", section="North")
    user = connected.lms.users.pop(ADA)
    connected.run_worker(301)
    assert ada.get("/a/hw1").status_code == 401
    connected.lms.users[ADA] = user
    assert connected.sign_in_member(ADA).get("/a/hw1/c/double/attempts/1").status_code == 200
    entry = connected.site.get_course().learners["lms-11"]
    assert (entry.name, entry.section) == ("Ada O.", "North")


def test_incomplete_list_drops_nobody(connected):
    lms, endless_url = connected.lms, f"{connected.lms.url}/members"
    for faults, next_page_url, message in [
        ([None, ("", 500)], None, "500"),
        ([None, "<html>"], None, "invalid response"),
        ([{"members": []}], None, "no members"),
        ([], endless_url, "repeats a page"),
        ([], f"{connected.site.origin}/", "another origin"),
    ]:
        lms.faults["list_members"], lms.next_page_url = faults, next_page_url
        connected.sync_roster()
        assert message in connected.staff.get_text("/staff/lms")
        assert connected.get_learner_names() == LMS_LEARNERS


def test_name_address_and_moodle_id_number_need_confirmation(create_lti_site):
    site = create_lti_site(has_roster=True)
    site.lms.add_user("13", "Cy Rao")
    site.lms.add_user("14", "Mal Ory", lis_person_sourcedid="ben")
    site.connect_course()
    assert [site.launch(subject)[1].status_code for subject in (ADA, BEN, "13", "14")] == [403] * 4
    assert "Confirm exact matches (1)" in site.staff.get_text("/staff/lms")
    assert site.post_settings("matches", digest="outdated").status_code == 400
    site.post_settings("matches")
    assert site.launch(BEN)[1].status_code == 403  # two members resemble that learner
    for subject, user in ((BEN, "ben"), ("13", ""), ("14", "ben"), ("14", "")):
        fields = {"platform": 1, "subject": subject, "user": user}
        response = site.staff.post("/staff/lms/matches", **fields)
        assert response.status_code == (400 if (subject, user) == ("14", "ben") else 303)
    assert site.get_learner_names().keys() == {"ada", "ben", "cy", "lms-13", "lms-14"}
    submit_code(site.sign_in_member(ADA), "hw1", CORRECT_CODE)
    assert [attempt.learner for attempt in site.get_gradebook("hw1").get_attempts()] == ["ada"]


def test_verified_address_and_canvas_sis_id_link_automatically(create_lti_site):
    site = create_lti_site(has_roster=True)
    site.lms.product = "canvas"
    site.lms.users[BEN]["lis_person_sourcedid"] = "ben"
    site.connect_course()
    assert site.launch(BEN)[1].status_code == 303
    assert site.launch(ADA, changes={"email_verified": "false"})[1].status_code == 403
    assert site.launch(ADA, changes={"email_verified": True})[1].status_code == 303
    assert site.get_learner_names().keys() == {"ada", "ben", "cy"}


def test_member_cannot_take_the_name_or_address_of_a_linked_learner(connected):
    connected.lms.add_user("13", "Ada Okafor", "ada@example.edu")
    connected.lms.add_user(BEN, "lms-11", "ADA@example.edu")
    connected.lms.users[ADA]["name"] = "Ada Lind"
    connected.sign_in_member("13")
    connected.sync_roster()
    assert {
        (entry.name, entry.email) for entry in connected.site.get_course().learners.values()
    } == {
        ("Ada Lind", "ada@example.edu"),
        ("Ben Müller", "ben@example.edu"),
        ("Ada Okafor (lms-13)", ""),
    }


def test_revocation_and_removal_on_the_site_persist(connected):
    connected.staff.post("/staff/people/revoke", id="lms-11", role="learner")
    connected.staff.post("/staff/people/drop", id="lms-12")
    connected.sync_roster()
    assert [connected.launch(subject)[1].status_code for subject in (ADA, BEN)] == [403, 403]


def test_section_limit_survives_a_role_switch_and_demotion_applies(connected):
    connected.staff.post("/staff/people/role", id="lms-2", staff_role="grader", sections="North")
    teacher = connected.sign_in_member(TEACHER)
    connected.launch(TEACHER, changes={f"{CLAIM}roles": [f"{ROLE}membership#Learner"]})
    assert teacher.get("/staff/grades").status_code == 401
    connected.sign_in_member(TEACHER)
    user = connected.site.get_course().staff["lms-2"]
    assert (user.role, user.sections) == ("grader", ("North",))
    assert connected.get_learner_names() == LMS_LEARNERS


def test_unlisted_administrator_keeps_access_for_a_limited_time(connected):
    connected.lms.add_user("1", "Admin User", role="Instructor")
    administrator = connected.sign_in_member("1")
    del connected.lms.users["1"]
    connected.run_worker(301)
    assert administrator.get("/staff/lms").status_code == 200
    connected.run_worker(12 * 3600)
    assert administrator.get("/staff/lms").status_code == 401
