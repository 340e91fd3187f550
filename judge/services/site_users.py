"""Who a signed-in account is, which learners it may access, and changes to the staff."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from judge.course.definition import CourseSpec, StaffMember
from judge.course.enrollments import Enrollment
from judge.course.policy import normalize_key
from judge.services.course_edits import update_course
from judge.services.courses import Course
from judge.storage.accounts import Account
from judge.storage.enrollments import EnrollmentStore
from judge.storage.records import CourseRole, EnrollmentRecord

StaffRole = Literal["instructor", "grader"]


class SiteUser(NamedTuple):
    account: Account
    role: CourseRole
    name: str
    sections: tuple[str, ...] = ()  # that a grader is limited to; empty means every learner

    @property
    def is_staff(self) -> bool:
        return self.role != "learner"

    @property
    def is_instructor(self) -> bool:
        return self.role == "instructor"

    def has_access_to(self, enrollment: Enrollment) -> bool:
        if not self.is_staff:
            return enrollment.learner == self.account.id
        return not self.sections or not set(map(normalize_key, self.sections)).isdisjoint(
            map(normalize_key, enrollment.sections)
        )


def load_staff(course: Course) -> dict[str, SiteUser]:
    return {
        record.id: SiteUser(
            Account("staff", record.id),
            record.role,
            record.name or record.id,
            record.sections if record.role == "grader" else (),
        )
        for record in EnrollmentStore(course.database).get_enrollments()
        if record.role != "learner"
    }


def set_staff_role(
    course: Course, staff_id: str, role: StaffRole | None, sections: list[str], author: str
) -> None:
    """Add or change a staff member, or remove them if `role` is None."""
    sections = sections if role == "grader" else []

    def edit_staff(spec: CourseSpec) -> CourseSpec:
        staff = dict(spec.staff)
        member = staff.pop(staff_id, StaffMember())
        if role:
            staff[staff_id] = replace(member, role=role, sections=sections)
        return replace(spec, staff=staff)

    store = EnrollmentStore(course.database)
    if staff_id in course.spec.staff:  # course.yaml lists them, so the edit must enter its merge
        update_course(course.database, edit_staff, author)
    elif role:
        store.save_enrollment(EnrollmentRecord(staff_id, role, sections=tuple(sections)), author)
    else:
        store.remove_enrollment(staff_id, is_staff=True, author=author)
