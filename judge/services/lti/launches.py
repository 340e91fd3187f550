"""Turn a platform's launch into an account, and answer its deep linking requests."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from judge.course.enrollments import Enrollment
from judge.lms.lti import deep_linking, launch, model
from judge.lms.lti.deep_linking import AssignmentLink, DeepLinkingRequest
from judge.lms.lti.keys import sign_claims
from judge.lms.lti.launch import Launch, LoginState
from judge.lms.lti.model import LtiError, Platform
from judge.services.lti.members import EnrollmentEditor, record_launch
from judge.services.lti.platforms import PlatformService
from judge.services.site_assignments import SiteAssignment
from judge.storage.accounts import Account
from judge.storage.lti_registrations import Context
from judge.storage.lti_scores import ScoreOutbox

MAX_FRAME_ORIGINS = 10  # for each platform
NEW_LINK_SYNC_SECONDS = 60  # the LMS creates the line item when its form is saved


class LaunchRefusedError(LtiError):
    """The launch is valid, but its user or its context has no access."""


class LaunchResult(NamedTuple):
    account: Account
    assignment_name: str  # empty: the home page
    deep_linking: DeepLinkingRequest | None


def find_login_platform(service: PlatformService, login: Mapping[str, str]) -> Platform:
    if not (login.get("iss") and login.get("login_hint")):
        raise LtiError("An LTI login needs `iss` and `login_hint`. Open the link from your LMS.")
    platforms = [
        platform
        for platform in service.get_snapshot().platforms.values()
        if platform.issuer == login["iss"]
        and login.get("client_id", "") in ("", platform.client_id)
    ]
    if not platforms:
        raise LtiError("This LMS is not registered with the site. Tell your instructor.")
    if len(platforms) > 1:
        raise LtiError("This LMS is registered several times, so a login needs `client_id`.")
    return platforms[0]


def complete_launch(service: PlatformService, state: LoginState, id_token: str) -> LaunchResult:
    """Raise LtiError if the launch is invalid or refused."""
    site, client = service.site, service.get_client(state.platform_id)
    nonce, platform = state.compute_nonce(site.accounts.secret), client.platform
    message = launch.validate_launch(id_token, client, nonce)
    with site.database.transaction():
        if not service.store.consume_nonce(nonce, state.expiry):
            raise LtiError("This launch was already used. Open the link from the LMS again.")
        platform = _update_platform(service, platform, message)
        context = _update_context(service, platform, message)
        if context and context.is_approved:
            record_launch(site.database, platform, context.id, message.member)
            _save_line_item(service, context, message)
    if not (context and context.is_approved):
        raise LaunchRefusedError(
            "This LMS course is not connected to the site. "
            + (
                f"An instructor of the site can connect it at {site.origin}/staff/lms. "
                "Then open this link again."
                if context
                else "Your instructor must open this link first."
            )
        )
    account = _get_account(service, platform, message)
    if message.deep_linking is None:
        return LaunchResult(account, message.assignment_name, None)
    if not account.is_staff:
        raise LaunchRefusedError("Only staff can add assignments to the LMS.")
    if deep_linking.LINK_TYPE not in message.deep_linking.accept_types:
        raise LtiError("This part of the LMS does not accept links to an external tool.")
    model.require_origin(message.deep_linking.deep_link_return_url, "`deep_link_return_url`")
    return LaunchResult(account, "", DeepLinkingRequest(context.id, message.deep_linking))


def list_assignment_links(service: PlatformService) -> list[AssignmentLink]:
    return list(map(_build_link, service.site.get_course().assignments.values()))


def sign_selection(
    service: PlatformService, request: DeepLinkingRequest, assignment_names: Collection[str]
) -> str:
    """Return the deep linking response. An empty selection cancels the request."""
    context = service.store.get_contexts().get(request.context_id)
    if not (context and context.is_approved):
        raise LtiError("This LMS course is no longer connected to the site.")
    links = [link for link in list_assignment_links(service) if link.name in assignment_names]
    if len(links) > 1 and not request.settings.accept_multiple:
        raise LtiError("The LMS accepts only one assignment here.")
    claims = deep_linking.build_response_claims(
        service.get_client(context.platform_id).platform,
        context.deployment_id,
        request.settings,
        links,
        service.tool.build_url("launch"),
    )
    next_sync = min(context.next_sync, time.time() + NEW_LINK_SYNC_SECONDS)
    service.store.update_context(context.id, next_sync=next_sync)
    return sign_claims(claims, service.get_signing_key())


def _update_platform(service: PlatformService, platform: Platform, message: Launch) -> Platform:
    if (stored := service.store.get_platforms().get(platform.id)) is None:
        raise LtiError("This LMS is not registered with the site.")
    origins = tuple(dict.fromkeys([*stored.frame_origins, *message.frame_origins]))
    platform = replace(
        stored, product=message.product or stored.product, frame_origins=origins[:MAX_FRAME_ORIGINS]
    )
    if platform != stored:
        service.store.save_platform(platform)
    return platform


def _update_context(
    service: PlatformService, platform: Platform, message: Launch
) -> Context | None:
    """A staff member's launch from an unknown context requests its approval."""
    key = platform.id, str(message.deployment), str(message.context.id)
    member, context = message.member, service.store.find_context(*key)
    is_staff = member.role in ("instructor", "grader")
    if context is None:
        if not is_staff:
            return None
        requester = " ".join(filter(None, (member.name, member.email))) or member.subject
        context = service.store.add_context(*key, requester)
    values: dict[str, object] = {"title": model.normalize_label(message.context.title) or key[2]}
    # Moodle omits the membership service until the course has an activity of the tool.
    if model.find_origin(message.memberships_url):
        values["memberships_url"] = message.memberships_url
    if model.find_origin(message.grade_service.lineitems) and message.line_items_scope:
        values["line_items_url"] = message.grade_service.lineitems
        values["line_items_scope"] = message.line_items_scope
    if is_staff or any(value != getattr(context, name) for name, value in values.items()):
        service.store.update_context(context.id, **values, next_sync=0)
    return context


def _save_line_item(service: PlatformService, context: Context, message: Launch) -> None:
    url, name = message.grade_service.lineitem or "", message.assignment_name
    is_graded = name and model.find_origin(url) and model.SCORE_SCOPE in message.grade_service.scope
    if is_graded and not message.deep_linking:
        outbox = ScoreOutbox(service.site.database)
        if outbox.save_launched_line_item(context.id, url, name):
            service.store.update_context(context.id, next_sync=0)


def _get_account(service: PlatformService, platform: Platform, message: Launch) -> Account:
    site, member = service.site, message.member
    if member.role is None:
        raise LaunchRefusedError("Only the learners and staff of the LMS course can use this site.")
    account = EnrollmentEditor(site.database, platform, member.subject).find_account(member.subject)
    if account is None:
        raise LaunchRefusedError(
            "You may already have an account on this site, and an instructor must confirm that it "
            f"is yours at {site.origin}/staff/lms. Tell them, then open this link again."
        )
    if not site.get_course().find_user(account):
        raise LaunchRefusedError("Your access to this site was removed. Ask your instructor.")
    return account


def _build_link(assignment: SiteAssignment) -> AssignmentLink:
    rules = assignment.resolve_policy().get_rules()
    return AssignmentLink(
        assignment.name,
        assignment.title,
        assignment.compute_grade(Enrollment("", None, (), ())).max_total,
        rules.opens,
        rules.get_last_deadline(assignment.challenges),
    )
