"""A launch: the OpenID Connect authentication request, and validation of the ID token."""

import hmac
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qs, urlencode

import msgspec
from joserfc import jws
from joserfc.errors import BadSignatureError, JoseError
from msgspec import Struct, field

from judge.lms.lti import model
from judge.lms.lti.client import PlatformClient
from judge.lms.lti.keys import ALGORITHM, CLOCK_SKEW_SECONDS
from judge.lms.lti.model import CORE_CLAIM, DEEP_LINKING_CLAIM, LtiError, Member, Platform

LOGIN_SECONDS = 600  # from the login to the launch
_MAX_ID_LENGTH = 255
# Platforms add header parameters of their own.
_REGISTRY = jws.JWSRegistry(algorithms=[ALGORITHM], strict_check_header=False)


class LoginState(NamedTuple):
    """The `state` parameter. The nonce authenticates it, so that a login stores nothing."""

    platform_id: int
    expiry: int  # Unix time
    salt: str

    def encode(self) -> str:
        return "-".join(map(str, self))

    def compute_nonce(self, secret: str) -> str:
        return hmac.new(secret.encode(), f"lti {self.encode()}".encode(), "sha256").hexdigest()


class DeepLinkingSettings(Struct, frozen=True):
    deep_link_return_url: str
    accept_types: list[str]
    accept_multiple: bool = False
    data: Any = None  # opaque, and returned in the response


class _Resource(Struct):
    id: str | int
    title: str | None = None


class _GradeService(Struct):
    scope: list[str] = []
    lineitems: str | None = None
    lineitem: str | None = None


class Launch(Struct, kw_only=True):
    """The claims of an ID token."""

    iss: str
    aud: str | list[str]
    azp: str | None = None
    sub: str | int
    exp: float
    iat: float
    nbf: float = 0
    nonce: str
    name: str | None = None
    given_name: str | None = None
    family_name: str | None = None
    email: str | None = None
    email_verified: Any = None
    message_type: Literal["LtiResourceLinkRequest", "LtiDeepLinkingRequest"] = field(
        name=f"{CORE_CLAIM}message_type"
    )
    version: Literal["1.3.0"] = field(name=f"{CORE_CLAIM}version")
    deployment: str | int = field(name=f"{CORE_CLAIM}deployment_id")
    roles: list[str] = field(name=f"{CORE_CLAIM}roles")
    context: _Resource = field(name=f"{CORE_CLAIM}context")
    target_link_uri: str = field(name=f"{CORE_CLAIM}target_link_uri", default="")
    resource_link: _Resource | None = field(name=f"{CORE_CLAIM}resource_link", default=None)
    # PHP encodes an empty object as a list.
    custom: Any = field(name=f"{CORE_CLAIM}custom", default=None)
    lis: Any = field(name=f"{CORE_CLAIM}lis", default=None)
    tool_platform: Any = field(name=f"{CORE_CLAIM}tool_platform", default=None)
    presentation: Any = field(name=f"{CORE_CLAIM}launch_presentation", default=None)
    membership_service: Any = field(
        name="https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice", default=None
    )
    grade_service: _GradeService = field(
        name="https://purl.imsglobal.org/spec/lti-ags/claim/endpoint", default_factory=_GradeService
    )
    deep_linking: DeepLinkingSettings | None = field(
        name=f"{DEEP_LINKING_CLAIM}deep_linking_settings", default=None
    )

    @property
    def member(self) -> Member:
        return Member(
            str(self.sub),
            model.map_roles(self.roles),
            model.format_name(self.name, self.given_name, self.family_name),
            model.normalize_label(self.email),
            model.normalize_label(_get_text(self.lis, "person_sourcedid")),
            self.email_verified is True,
        )

    @property
    def assignment_name(self) -> str:
        query = parse_qs(self.target_link_uri.partition("?")[2])
        return (
            _get_text(self.custom, model.ASSIGNMENT_PARAMETER)
            or query.get(model.ASSIGNMENT_PARAMETER, [""])[0]
        )

    @property
    def product(self) -> str:
        return _get_text(self.tool_platform, "product_family_code").lower()

    @property
    def memberships_url(self) -> str:
        return _get_text(self.membership_service, "context_memberships_url")

    @property
    def line_items_scope(self) -> str:
        """The scope with which line items can be listed, or "" if there is none."""
        scopes = (model.READ_LINE_ITEM_SCOPE, model.LINE_ITEM_SCOPE)
        return next((scope for scope in scopes if scope in self.grade_service.scope), "")

    @property
    def frame_origins(self) -> tuple[str, ...]:
        """An institution's Canvas has another origin than its issuer."""
        deep_linking_url = self.deep_linking.deep_link_return_url if self.deep_linking else None
        return model.collect_origins([_get_text(self.presentation, "return_url"), deep_linking_url])


def create_login_state(platform: Platform) -> LoginState:
    return LoginState(platform.id, int(time.time()) + LOGIN_SECONDS, secrets.token_hex(16))


def parse_login_state(text: str) -> LoginState:
    try:
        platform_id, expiry, salt = text.split("-")
        state = LoginState(int(platform_id), int(expiry), bytes.fromhex(salt).hex())
    except ValueError:
        raise LtiError("The launch has an invalid `state`. Open it from the LMS again.") from None
    if state.expiry < time.time():
        raise LtiError("The launch has expired. Open it from the LMS again.")
    return state


def build_authentication_url(
    platform: Platform, login: Mapping[str, str], redirect_uri: str, state: str, nonce: str
) -> str:
    """`login` holds the parameters of the platform's login initiation."""
    parameters = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": platform.client_id,
        "redirect_uri": redirect_uri,
        "state": state,
        "nonce": nonce,
        **{name: login[name] for name in ("login_hint", "lti_message_hint") if name in login},
    }
    separator = "&" if "?" in platform.authorization_url else "?"
    return f"{platform.authorization_url}{separator}{urlencode(parameters)}"


def validate_launch(id_token: str, client: PlatformClient, expected_nonce: str) -> Launch:
    """Raise LtiError unless the platform signed `id_token` for this site and this login."""
    try:
        launch = msgspec.json.decode(_verify_signature(id_token, client), type=Launch, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise LtiError(f"The LMS sent an invalid launch: {error}.") from None
    platform, now = client.platform, time.time()
    audiences = [launch.aud] if isinstance(launch.aud, str) else launch.aud
    is_deep_linking = launch.message_type == "LtiDeepLinkingRequest"
    is_valid_by_claim = {
        "iss": launch.iss == platform.issuer,
        "aud": platform.client_id in audiences,
        "azp": launch.azp == platform.client_id or (launch.azp is None and len(audiences) == 1),
        "exp": now - CLOCK_SKEW_SECONDS < launch.exp,
        "iat": launch.iat < now + CLOCK_SKEW_SECONDS,
        "nbf": launch.nbf < now + CLOCK_SKEW_SECONDS,
        "nonce": hmac.compare_digest(launch.nonce.encode(), expected_nonce.encode()),
        "sub": _is_id(launch.sub),
        "context": _is_id(launch.context.id),
        "deployment_id": _is_id(launch.deployment)
        and platform.deployment_id in ("", str(launch.deployment)),
        "resource_link": is_deep_linking
        or bool(launch.resource_link and _is_id(launch.resource_link.id)),
        "deep_linking_settings": is_deep_linking == (launch.deep_linking is not None),
    }
    for claim, is_valid in is_valid_by_claim.items():
        if not is_valid:
            hint = " Check both servers' clocks." if claim in ("exp", "iat", "nbf") else ""
            raise LtiError(f"The LMS sent a launch with an invalid `{claim}` claim.{hint}")
    return launch


def _verify_signature(id_token: str, client: PlatformClient) -> bytes:
    """Return the payload."""
    try:
        header = jws.extract_compact(id_token.encode(), registry=_REGISTRY).headers()
        if header.get("alg") != ALGORITHM:
            raise LtiError(f"The launch's signature algorithm is not {ALGORITHM}.")
        for key in client.find_keys(header.get("kid")):
            with suppress(BadSignatureError):
                return jws.deserialize_compact(id_token, key, registry=_REGISTRY).payload
    except (JoseError, ValueError, TypeError, AttributeError):
        raise LtiError("The launch's `id_token` is not a valid JSON Web Token.") from None
    raise LtiError("The launch's signature matches none of the LMS's keys.")


def _is_id(value: str | int) -> bool:
    return 0 < len(str(value)) <= _MAX_ID_LENGTH


def _get_text(claim: object, key: str) -> str:
    value = claim.get(key) if isinstance(claim, dict) else None
    return str(value) if isinstance(value, str | int) else ""
