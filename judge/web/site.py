"""The site, the course and the assignment of the current request."""

from typing import cast

from flask import abort, current_app, g
from werkzeug.local import LocalProxy

from judge.services.overview import OverviewCache
from judge.services.site_assignments import SiteAssignment
from judge.services.site_services import SiteCourse, SiteServices
from judge.spec.model import Challenge
from judge.web.background_runs import BackgroundRuns
from judge.web.lesson_pages import get_lesson_pages


class Site(SiteServices):
    """Adds the validation that only pages need."""

    def validate_challenge(self, challenge: Challenge) -> None:
        get_lesson_pages(challenge)
        super().validate_challenge(challenge)


site = cast(Site, LocalProxy(lambda: current_app.extensions["site"]))
background_runs = cast(BackgroundRuns, LocalProxy(lambda: current_app.extensions["runs"]))
overviews = cast(OverviewCache, LocalProxy(lambda: current_app.extensions["overviews"]))
# `guards` sets these, and also g.user, g.account and, for a learner in an assignment, g.access.
course = cast(SiteCourse, LocalProxy(lambda: g.course))
assignment = cast(SiteAssignment, LocalProxy(lambda: g.assignment))


def get_challenge(name: str) -> Challenge:
    return assignment.challenges.get(name) or abort(404)
