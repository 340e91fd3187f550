"""Registration with a platform: LTI Dynamic Registration, and Canvas's JSON configuration."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct, field
from msgspec.structs import replace

from judge.lms.lti import model
from judge.lms.lti.model import LtiError, Platform
from judge.lms.lti.transport import send_request

_TOOL_CONFIGURATION = "https://purl.imsglobal.org/spec/lti-tool-configuration"
_SCOPES = (model.SCORE_SCOPE, model.READ_LINE_ITEM_SCOPE, model.MEMBERSHIP_SCOPE)
_DESCRIPTION = "Programming assignments with automatic feedback and grades"
_CANVAS_PLACEMENTS = ("assignment_selection", "link_selection")


class Tool(NamedTuple):
    """This site, as a platform addresses it."""

    origin: str
    title: str

    def build_url(self, endpoint: str) -> str:
        return f"{self.origin}/lti/{endpoint}"


class _ProductConfiguration(Struct):
    product_family_code: str = ""


class _OpenIdConfiguration(Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    registration_endpoint: str
    authorization_server: str | None = None
    scopes_supported: list[str] | None = None
    product: _ProductConfiguration = field(
        name="https://purl.imsglobal.org/spec/lti-platform-configuration",
        default_factory=_ProductConfiguration,
    )


class _Deployment(Struct):
    deployment_id: str | int | None = None


class _RegistrationResponse(Struct):
    client_id: str | int
    deployment: _Deployment = field(name=_TOOL_CONFIGURATION, default_factory=_Deployment)


def register_tool(tool: Tool, configuration_url: str, registration_token: str) -> Platform:
    """Call this only with an instructor's approval: it requests `configuration_url`."""
    headers = {"Accept": "application/json"}
    if registration_token:  # Canvas requires it for the configuration too
        headers["Authorization"] = f"Bearer {registration_token}"
    response = send_request("GET", configuration_url, headers=headers)
    configuration = response.decode_body(_OpenIdConfiguration)
    # Otherwise one platform could register under another's issuer, and sign in as its users.
    if model.find_origin(configuration.issuer) != model.find_origin(configuration_url):
        raise LtiError(
            f"{response.location} names the issuer {configuration.issuer[:200]!r}, which has "
            "another origin. If that is correct, register the LMS by hand."
        )
    product = configuration.product.product_family_code.lower()
    platform = Platform(
        issuer=configuration.issuer,
        client_id="",
        authorization_url=configuration.authorization_endpoint,
        token_url=configuration.token_endpoint,
        jwks_url=configuration.jwks_uri,
        token_audience=configuration.authorization_server or "",
        product=product,
    )
    check_endpoints(platform, configuration.registration_endpoint)
    scopes = [scope for scope in _SCOPES if scope in (configuration.scopes_supported or _SCOPES)]
    registration = send_request(
        "POST",
        configuration.registration_endpoint,
        headers=headers,
        json=_build_registration(tool, scopes, product),
    ).decode_body(_RegistrationResponse)
    # Canvas creates another deployment for each account or course that installs the tool.
    deployment_id = None if product == "canvas" else registration.deployment.deployment_id
    return replace(
        platform, client_id=str(registration.client_id), deployment_id=str(deployment_id or "")
    )


def check_endpoints(platform: Platform, *other_urls: str) -> None:
    """Raise LtiError unless each URL is valid, and uses HTTPS if the issuer does."""
    for url in (platform.authorization_url, platform.token_url, platform.jwks_url, *other_urls):
        origin = model.require_origin(url, "An LMS endpoint")
        if platform.issuer.startswith("https:") and not origin.startswith("https:"):
            raise LtiError(f"The issuer {platform.issuer} uses https, but {url} does not.")


def build_canvas_configuration(tool: Tool) -> dict[str, Any]:
    """Return the JSON of a Canvas developer key."""
    placements = [
        {
            "placement": placement,
            "message_type": "LtiDeepLinkingRequest",
            "target_link_uri": tool.build_url("launch"),
        }
        for placement in _CANVAS_PLACEMENTS
    ]
    return {
        "title": tool.title,
        "description": _DESCRIPTION,
        "oidc_initiation_url": tool.build_url("login"),
        "target_link_uri": tool.build_url("launch"),
        "public_jwk_url": tool.build_url("jwks"),
        "scopes": _SCOPES,
        "extensions": [
            {
                "domain": urlsplit(tool.origin).netloc,
                "platform": "canvas.instructure.com",
                "privacy_level": "public",
                "settings": {"text": tool.title, "placements": placements},
            }
        ],
    }


def _build_registration(tool: Tool, scopes: list[str], product: str) -> dict[str, Any]:
    message: dict[str, Any] = {
        "type": "LtiDeepLinkingRequest",
        "target_link_uri": tool.build_url("launch"),
        "label": tool.title,
    }
    configuration = {
        "domain": urlsplit(tool.origin).netloc,  # Moodle compares it with the port
        "target_link_uri": tool.build_url("launch"),
        "description": _DESCRIPTION,
        "claims": ["iss", "sub", "name", "given_name", "family_name", "email"],
        "messages": [message],
    }
    if product == "canvas":
        message["placements"] = _CANVAS_PLACEMENTS
        configuration["https://canvas.instructure.com/lti/privacy_level"] = "public"
    return {
        "application_type": "web",
        "response_types": ["id_token"],
        "grant_types": ["client_credentials", "implicit"],
        "token_endpoint_auth_method": "private_key_jwt",
        "client_name": tool.title,
        "initiate_login_uri": tool.build_url("login"),
        "redirect_uris": [tool.build_url("launch")],
        "jwks_uri": tool.build_url("jwks"),
        "scope": " ".join(scopes),
        _TOOL_CONFIGURATION: configuration,
    }
