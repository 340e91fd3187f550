"""The endpoints that a platform calls. They take no session and no CSRF token."""

import msgspec
from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    g,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from itsdangerous import URLSafeTimedSerializer

from judge.lms.lti import launch
from judge.lms.lti.deep_linking import DeepLinkingRequest
from judge.lms.lti.keys import build_key_set
from judge.lms.lti.model import LtiError, collect_origins, normalize_label
from judge.lms.lti.registration import build_canvas_configuration
from judge.services.lti import launches
from judge.storage.accounts import Account
from judge.web.guards import enforce_rate_limit
from judge.web.lti_frames import has_marker_cookie, lti, set_marker_cookies
from judge.web.site import site
from judge.web.views.authentication import start_session

blueprint = Blueprint("lti", __name__, url_prefix="/lti")

_LOGIN_PARAMETERS = ("iss", "client_id", "login_hint", "lti_message_hint")
_PROBE = "probe"  # a cookie, and the query parameter of the request that expects it


@blueprint.get("/jwks")
def send_key_set() -> Response:
    return jsonify(build_key_set(lti.platforms.get_private_keys()))


@blueprint.get("/canvas.json")
def send_canvas_configuration() -> Response:
    return jsonify(build_canvas_configuration(lti.platforms.tool))


@blueprint.get("/register")
def request_registration() -> ResponseReturnValue:
    configuration_url = request.args.get("openid_configuration", "")
    if not configuration_url:
        raise LtiError("Paste this address into your LMS's dynamic registration form.")
    g.frame_origins = collect_origins([configuration_url, request.referrer])
    enforce_rate_limit("registrations", client_id=request.remote_addr or "unknown")
    secret = lti.platforms.request_registration(
        configuration_url,
        request.args.get("registration_token", ""),
        request.referrer or "",
        request.args.get("invitation", ""),
    )
    return redirect(url_for(".show_registration", secret=secret), 303)


@blueprint.get("/register/<secret>")
def show_registration(secret: str) -> str:
    """The only page that an unregistered platform may frame. It has no controls."""
    registration = lti.platforms.find_registration(secret)
    if registration is None or registration.status == "invited":
        abort(404, "This registration was declined or has expired. Start it again in the LMS.")
    g.frame_origins = collect_origins([registration.configuration_url, registration.parent_origin])
    return render_template("lti_registration.html", registration=registration)


@blueprint.route("/login", methods=["GET", "POST"])
def start_login() -> ResponseReturnValue:
    login = {name: request.values[name] for name in _LOGIN_PARAMETERS if name in request.values}
    platform = launches.find_login_platform(lti.platforms, login)
    # Moodle authenticates each login only once, so a frame's cookies are tested beforehand.
    if _may_be_framed() and not has_marker_cookie(_PROBE):
        url = url_for(".start_login", **login)  # type: ignore[arg-type]
        if _PROBE in request.args:
            return render_template("lti_new_window.html", login_url=url)
        response = make_response(redirect(f"{url}&{_PROBE}=1", 303))
        set_marker_cookies(response, _PROBE, max_age=60)
        return response
    state = launch.create_login_state(platform)
    authentication_url = launch.build_authentication_url(
        platform,
        login,
        lti.platforms.tool.build_url("launch"),
        state.encode(),
        state.compute_nonce(site.accounts.secret),
    )
    response = make_response(redirect(authentication_url, 302))
    set_marker_cookies(response, state.encode())
    return response


@blueprint.post("/launch")
def complete_launch() -> ResponseReturnValue:
    if "error" in request.form:
        detail = f"{request.form['error']} {request.form.get('error_description', '')}"
        raise LtiError(f"The LMS refused the sign-in: {normalize_label(detail)}.")
    state = launch.parse_login_state(request.form.get("state", ""))
    id_token = request.form.get("id_token", "")
    # Without this check, one user could sign another's browser in to their own account.
    if not has_marker_cookie(state.encode()):
        if "is_reposted" in request.form:
            raise LtiError(
                "This launch was already used, began in another browser, or lost its cookie. "
                "Open the link from the LMS again, in a new window."
            )
        # The platform's cross-site POST carried no SameSite=Lax cookie. The site's own does.
        fields = {"state": state.encode(), "id_token": id_token, "is_reposted": "1"}
        return render_template("lti_post.html", action=request.path, fields=fields), 401
    try:
        result = launches.complete_launch(lti.platforms, state, id_token)
    except launches.LaunchRefusedError as error:
        abort(403, str(error))
    finally:
        g.course = site.get_course()  # the launch may have added a user or a frame origin
    start_session(result.account, is_permanent=False)
    g.is_launch, g.account = True, result.account
    response = make_response(_render_target(result))
    set_marker_cookies(response, state.encode(), max_age=0)
    return response


def build_request_serializer(account: Account) -> URLSafeTimedSerializer:
    """Signs a deep linking request for the picker's form, so that only `account` can answer it."""
    return URLSafeTimedSerializer(current_app.config["SECRET_KEY"], salt=f"deep linking {account}")


def _render_target(result: launches.LaunchResult) -> ResponseReturnValue:
    if result.deep_linking:
        return _render_picker(result.deep_linking)
    if result.assignment_name not in g.course.assignments:
        return redirect("/", 303)
    endpoint = "staff.show_overview" if result.account.is_staff else "assignment.list_challenges"
    return redirect(url_for(endpoint, assignment=result.assignment_name), 303)


def _render_picker(deep_linking: DeepLinkingRequest) -> str:
    return render_template(
        "lti_picker.html",
        links=launches.list_assignment_links(lti.platforms),
        accepts_multiple=deep_linking.settings.accept_multiple,
        signed_request=build_request_serializer(g.account).dumps(msgspec.to_builtins(deep_linking)),
    )


def _may_be_framed() -> bool:
    """Browsers send Sec-Fetch-Dest only to secure contexts."""
    if destination := request.headers.get("Sec-Fetch-Dest"):
        return destination != "document"
    address = site.address
    return address.scheme == "http" and address.hostname not in ("127.0.0.1", "localhost")
