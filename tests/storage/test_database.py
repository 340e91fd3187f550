"""The storage interface behaves identically on SQLite and PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy.exc import IntegrityError

from judge.course.model import Attempt, Submitter
from judge.course.policy import Policy
from judge.errors import InputError, JudgeError
from judge.results import CaseResult, Result, Versions
from judge.storage.accounts import Account, AccountStore
from judge.storage.audit import AuditLog
from judge.storage.database import Database
from judge.storage.enrollments import EnrollmentStore
from judge.storage.jobs import JobStore
from judge.storage.manual_grades import ManualGradeStore
from judge.storage.progress import ProgressStore
from judge.storage.records import EnrollmentRecord, NewResult
from tests.manual_points import set_manual_points

ADA = Account("learner", "ada")
VERSIONS = Versions("1", "digest", {"python": "3"}, "native")
NOON = datetime(2027, 2, 1, 12, tzinfo=UTC)
CASE = CaseResult("three", False, "passed", 6, 6)
RESULT = Result("ada", "double", "failed", 6, 10, (CASE,), file="double.py")


@pytest.fixture
def database(tmp_path, database_url):
    with Database(tmp_path / "grades", database_url) as database:
        yield database


def add_attempt(gradebook, learner="ada"):
    return gradebook.add_attempt(Submitter(learner), Attempt(learner, ("double",)), {"a.py": b"1"})


def add_learner_data(gradebook):
    attempt = add_attempt(gradebook)
    gradebook.add_result(attempt.id, RESULT, "key", VERSIONS)
    set_manual_points(gradebook, attempt.id, "double", "q1", 2)
    gradebook.add_override("ada", "", 22, "oral", "tam")
    gradebook.add_comment("ada", "double", "Well done.")
    gradebook.set_policy(Policy(extensions={"ada": "2 days"}), "tam")
    gradebook.start_exam("ada", NOON)
    ProgressStore(gradebook).save_draft(ADA, "double", "pass")
    ProgressStore(gradebook).mark_read(ADA, "double", 1)
    return attempt


def read_learner_data(gradebook, attempt):
    return [
        gradebook.get_attempt(attempt.id),
        gradebook.get_attempts(),
        gradebook.get_attempts("ada"),
        gradebook.get_recent_attempts(5),
        gradebook.count_attempts(["ada"]),
        gradebook.get_submitters(),
        gradebook.get_current_results(),
        gradebook.get_reusable_versions(attempt.id),
        ManualGradeStore(gradebook).get_current_grades(),
        gradebook.get_adjustments(["ada"]),
        gradebook.get_policy().extensions,
        gradebook.get_exam_starts(),
        ProgressStore(gradebook).get_draft(ADA, "double"),
        ProgressStore(gradebook).get_read_sections(ADA),
    ]


def test_nothing_crosses_between_assignments(database):
    first, second = database.get_gradebook("hw1"), database.get_gradebook("hw2")
    attempt = add_learner_data(first)
    assert all(read_learner_data(first, attempt))
    assert not any(read_learner_data(second, attempt))
    assert (database.find_assignment(attempt.id), second.get_revision()) == ("hw1", 0)
    assert first.get_attempt(10**30) is database.find_assignment(10**30) is None


def test_reassigned_id_inherits_nothing(database):
    gradebook, accounts = database.get_gradebook("hw1"), AccountStore(database)
    attempt = add_learner_data(gradebook)
    link, session = accounts.issue_links([ADA])[ADA], accounts.start_session(ADA)
    token = accounts.issue_api_token(ADA)
    assert accounts.find_by_api_token(token) == ADA
    EnrollmentStore(database).retire_learner("ada")
    assert not any(read_learner_data(gradebook, attempt))
    assert accounts.find_by_link(link) is accounts.find_by_session(session) is None
    assert accounts.find_by_api_token(token) is None
    assert [add_attempt(gradebook)] == gradebook.get_attempts("ada")
    assert gradebook.read_files(attempt.id) == {"a.py": b"1"}


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(st.characters(exclude_categories=()), min_size=1))
@example(text="a\0b \uffff0041 \udcff %s :name '")
def test_any_text_round_trips(database, text):
    gradebook = database.get_gradebook(text)
    submitter = Submitter(text, "web", text, text, (text, ""), text, (text,))
    submitted = NOON.astimezone(timezone(timedelta(hours=-5)))
    attempt = Attempt(text, (text, "b"), submitted, True, {text: text}, (text,), True)
    attempt = gradebook.add_attempt(submitter, attempt, {text: b"\0\xff"})
    assert gradebook.get_attempt(attempt.id) == gradebook.get_attempts(text)[-1] == attempt
    assert gradebook.get_attempt(attempt.id).submitted.hour == 7
    assert gradebook.get_submitters([text]) == {text: submitter}
    assert gradebook.read_many_files([attempt.id]) == {attempt.id: {text: b"\0\xff"}}
    ProgressStore(gradebook).save_draft(Account("learner", text), text, text)
    assert ProgressStore(gradebook).get_draft(Account("learner", text), text) == text


def test_latest_result_is_current_and_summaries_omit_cases(database):
    gradebook = database.get_gradebook()
    first, second = add_attempt(gradebook), add_attempt(gradebook)
    unreadable_result = replace(RESULT, file="", reusable=False)
    gradebook.add_result(first.id, replace(RESULT, score=1), "old", VERSIONS)
    gradebook.add_results(
        [
            NewResult(first.id, replace(RESULT, score=2), "older", VERSIONS),
            NewResult(first.id, RESULT, "new", VERSIONS),
            NewResult(second.id, unreadable_result, "timeout", VERSIONS),
        ]
    )
    summaries = gradebook.get_current_results(summary=True).values()
    assert [record.result for record in summaries] == [
        replace(RESULT, learner="", cases=()),
        replace(unreadable_result, learner=""),
    ]
    assert gradebook.get_current_results()[first.id, "double"].result == RESULT
    assert [record.result.score for record in gradebook.get_result_history("ada")] == [1, 2, 6, 6]
    assert gradebook.find_cached_results(["new", "timeout"]) == {"new": replace(RESULT, learner="")}
    assert gradebook.count_outdated_results({"double": VERSIONS}) == 1
    assert gradebook.count_outdated_results({"double": replace(VERSIONS, judge="2")}) == 2
    assert JobStore(database).find_unleased_jobs() == [("", second.id, "double", "ada")]
    assert gradebook.get_recent_attempts(1) == [second]
    JobStore(database).acquire_lease(second.id, "double", "site", 60)
    assert gradebook.count_outdated_results({"double": VERSIONS}) == 0


def test_reimported_source_adds_no_attempt_but_a_revert_does(database):
    gradebook = database.get_gradebook()

    def import_files(source, content):
        entry = Submitter("ada"), Attempt("ada", ("double",)), {"double.py": content}
        return gradebook.merge_attempts([entry], source)[0].id

    imports = [("v1", b"a"), ("v2", b"b"), ("v1", b"a"), ("v2", b"b"), ("v2", b"a")]
    assert [import_files(*entry) for entry in imports] == [1, 2, 1, 2, 3]


def test_more_learners_than_a_statement_has_parameters(database):
    gradebook = database.get_gradebook()
    attempt = add_attempt(gradebook)
    assert gradebook.get_attempts([*map(str, range(70_000)), "ada"]) == [attempt]


def test_attempt_limit_holds_across_connections(tmp_path, database_url):
    def submit(database):
        gradebook = database.get_gradebook("hw1")
        with database.transaction():
            if gradebook.count_attempts("ada") < 20:
                add_attempt(gradebook)

    with ThreadPoolExecutor(8) as executor:
        databases = list(executor.map(Database, [tmp_path] * 4, [database_url] * 4))
        list(executor.map(submit, databases * 10))
    attempts = databases[0].get_gradebook("hw1").get_attempts()
    assert [attempt.id for attempt in attempts] == list(range(1, 21))
    for database in databases:
        database.close()


def test_uncommitted_writes_are_invisible_and_roll_back(database):
    gradebook = database.get_gradebook()
    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor() as executor, database.transaction():
        attempt = add_learner_data(gradebook)
        assert executor.submit(gradebook.get_attempts).result(10) == []
        raise KeyboardInterrupt
    assert not any(read_learner_data(gradebook, attempt))


def test_foreign_keys_are_enforced(database):
    with pytest.raises(IntegrityError, match=r"(?i)foreign key"):
        database.get_gradebook().add_result(99, RESULT, "key", VERSIONS)


def test_lease_has_one_owner_until_it_expires(database):
    gradebook, jobs = database.get_gradebook("hw1"), JobStore(database)
    key = add_attempt(gradebook).id, "double"
    assert not jobs.is_leased(*key)
    assert jobs.acquire_lease(*key, "first", 0)
    jobs.renew_leases("first", 60)
    assert not jobs.acquire_lease(*key, "second", 60)
    assert jobs.find_unleased_jobs() == jobs.find_expired_leases() == []
    jobs.release_leases("first")
    assert jobs.is_leased(*key)
    assert jobs.find_expired_leases() == [("hw1", *key, "ada")]
    assert jobs.acquire_lease(*key, "second", 60)
    assert [jobs.release_lease(*key, owner) for owner in ("first", "second")] == [False, True]
    gradebook.add_result(key[0], RESULT, "key", VERSIONS)
    assert not jobs.acquire_lease(*key, "first", 60)
    jobs.save_run("token", b"pending", 60)
    jobs.save_run("token", b"done", 60)
    jobs.save_run("expired", b"done", 0)
    assert (jobs.find_run("token"), jobs.find_run("expired")) == (b"done", None)


def test_enrollment_changes_are_stored_and_audited(database):
    store = EnrollmentStore(database)
    ada = EnrollmentRecord("ada", name="Ada", aliases=("1", "2"), sections=("A",), group="T")
    grader = EnrollmentRecord("ada", "grader", sections=("A", "B"))
    ben, cy = EnrollmentRecord("ben"), EnrollmentRecord("cy")
    store.set_enrollments([ben, ada, grader, cy], "tam")
    revision = database.get_revision()
    store.set_enrollments([ben, ada, grader, cy])
    assert database.get_revision() == revision
    store.set_enrollments([ada, ben, grader])
    store.save_enrollment(moved_ada := replace(ada, sections=("B",)), "tam")
    store.remove_enrollment("ben")
    assert store.get_enrollments() == [moved_ada, grader]
    assert (store.find_enrollment("ada", is_staff=True), store.find_enrollment("cy")) == (
        grader,
        None,
    )
    assert database.get_revision() > revision
    entries = AuditLog(database).get_entries(learner="ada")
    assert [(entry.author, entry.detail) for entry in entries] == [
        ("tam", "sections: B"),
        ("tam", "added as learner"),
    ]
    with pytest.raises(InputError, match="enrolled twice"):
        store.set_enrollments([ben, ben])


def test_first_exam_start_counts_until_it_is_reset(database):
    gradebook, later_time = database.get_gradebook(), NOON + timedelta(hours=1)
    assert [gradebook.start_exam("ada", time) for time in (NOON, later_time)] == [NOON, NOON]
    gradebook.reset_exam("ada", "tam")
    assert gradebook.start_exam("ada", later_time) == later_time


def test_stored_paths_follow_a_copied_course(tmp_path):
    paths = [tmp_path / "terms/spring/roster.csv", tmp_path / "shared/double"]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    with Database(tmp_path / "terms/spring/grades") as database:
        stored_paths = list(map(database.encode_path, paths))
    copy = shutil.copytree(tmp_path / "terms/spring", tmp_path / "copy")
    with Database(copy / "grades") as database:
        assert list(map(database.resolve_path, stored_paths)) == [copy / "roster.csv", paths[1]]


def test_sqlite_file_is_unusable_after_its_import(tmp_path, create_postgresql_database):
    url = create_postgresql_database()
    with Database(tmp_path) as source:
        attempt = add_learner_data(source.get_gradebook())
        with Database(tmp_path, url) as target:
            expected = read_learner_data(source.get_gradebook(), attempt)
            assert read_learner_data(target.get_gradebook(), attempt) == expected
        with pytest.raises(InputError, match="Give it as --database"):
            add_attempt(source.get_gradebook())
    with pytest.raises(InputError, match="Give it as --database"):
        Database(tmp_path)
    with pytest.raises(InputError, match="is empty, and the gradebook"):
        Database(tmp_path, create_postgresql_database())
    Database(tmp_path / "other").close()
    with pytest.raises(InputError, match="each hold a gradebook"):
        Database(tmp_path / "other", url)


def test_unusable_postgresql_database_is_explained(tmp_path, create_postgresql_database):
    import psycopg

    url = create_postgresql_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE invoices (id integer)")
    latin_url = create_postgresql_database("ENCODING LATIN1 TEMPLATE template0")
    for bad_url, message in [
        (url, "is not a gradebook"),
        (latin_url, "encoding LATIN1"),
        (url.replace("course_", "absent_") + "&password=hunter2", "does not exist"),
        (url.replace("judge@", "absent:hunter2@"), "does not exist"),
        ("mysql://judge:hunter2@/course", "must be a URL like"),
        ("hunter2", "must be a URL like"),
    ]:
        with pytest.raises(JudgeError, match=message) as raised:
            Database(tmp_path, bad_url)
        assert "hunter2" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


def test_closed_postgresql_connections_are_replaced(tmp_path, postgresql_url):
    import psycopg

    with Database(tmp_path, postgresql_url) as database:
        gradebook = database.get_gradebook()
        with psycopg.connect(postgresql_url) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        assert [add_attempt(gradebook)] == gradebook.get_attempts()
