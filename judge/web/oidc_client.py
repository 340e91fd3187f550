"""The OpenID Connect authorization code flow, with discovery, PKCE, state and nonce."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.flask_client import OAuth
from flask import Flask, abort, current_app, request
from joserfc.errors import JoseError
from werkzeug import Response

from judge.services.identity_matching import Identity, read_identity

TIMEOUT_SECONDS = 5
# After a timeout, requests fail at once for this long, so that they do not occupy every thread.
COOLDOWN_SECONDS = 10
METADATA_MAX_AGE_SECONDS = 3600  # bounds how long a withdrawn signing key is accepted
_ENDPOINT_NAMES = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_UNAVAILABLE_MESSAGE = (
    "The identity provider is unavailable or misconfigured. Try again, or use your personal link."
)


@dataclass(frozen=True)
class OidcSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    claim_name: str | None = None
    extra_scopes: tuple[str, ...] = ()


def is_secure_url(url: str) -> bool:
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    is_loopback = address.hostname in ("127.0.0.1", "::1", "localhost")
    return address.scheme == "https" or (address.scheme == "http" and is_loopback)


class OidcClient:
    """The provider is first contacted at a sign-in, so its outage does not stop the site."""

    def __init__(self, app: Flask, settings: OidcSettings) -> None:
        self.settings = settings
        self._registry: Any = OAuth(app)
        self._client: Any = None
        self._expiry_time = self._retry_time = -math.inf

    def redirect_to_provider(self, callback_url: str) -> Response:
        with self._translate_errors():
            response: Response = self._get_client().authorize_redirect(callback_url)
            return response

    def fetch_identity(self) -> Identity:
        """Redeem the current request's authorization code, and validate the ID token."""
        with self._translate_errors():
            if request.args.get("iss", self.settings.issuer) != self.settings.issuer:  # RFC 9207
                raise AuthlibBaseError("mismatching_issuer")
            client = self._get_client()
            token = client.authorize_access_token()
            if not token.get("id_token"):  # otherwise Authlib has not set token["userinfo"]
                raise AuthlibBaseError("missing_id_token")
            identity = read_identity(token["userinfo"], self.settings.claim_name)
            # A provider may release the claims only at its UserInfo endpoint.
            is_final = identity.identifier or (
                not self.settings.claim_name and "email_verified" in token["userinfo"]
            )
            if is_final or not client.server_metadata.get("userinfo_endpoint"):
                return identity
            claims = client.userinfo(token=token)
            fetched_identity = read_identity(claims, self.settings.claim_name)
            return fetched_identity if any(fetched_identity) else identity

    def _get_client(self) -> Any:
        if time.monotonic() >= self._expiry_time:
            self._client = self._discover_provider()
            self._expiry_time = time.monotonic() + METADATA_MAX_AGE_SECONDS
        return self._client

    def _discover_provider(self) -> Any:
        settings = self.settings
        client = self._registry.register(
            "oidc",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            issuer=settings.issuer,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(["openid", "email", "profile", *settings.extra_scopes]),
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_SECONDS,
            },
        )
        try:
            metadata = client.load_server_metadata()
        except AuthlibBaseError as error:
            raise requests.RequestException(error.description) from None
        optional_names = ["userinfo_endpoint"] if metadata.get("userinfo_endpoint") else []
        for name in (*_ENDPOINT_NAMES, *optional_names):
            if not is_secure_url(str(metadata.get(name))):
                raise requests.RequestException(f"The provider's {name} is not an https URL.")
        methods = metadata.get("token_endpoint_auth_methods_supported") or []
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """A provider's error description is not shown or logged: it can quote the code."""
        if time.monotonic() < self._retry_time:
            abort(502, _UNAVAILABLE_MESSAGE)
        try:
            yield
        except MismatchingStateError:
            abort(400, "This sign-in has expired, or began in another browser. Sign in again.")
        except requests.RequestException as error:
            if isinstance(error, requests.Timeout):
                self._retry_time = time.monotonic() + COOLDOWN_SECONDS
            current_app.logger.error("The OpenID Connect provider failed: %s", error)
            abort(502, _UNAVAILABLE_MESSAGE)
        except (AuthlibBaseError, JoseError, ValueError) as error:
            error_code = str(getattr(error, "error", None) or type(error).__name__)
            current_app.logger.warning("An OpenID Connect sign-in failed: %.80r", error_code)
            abort(401, "The identity provider did not confirm your sign-in. Try again.")


def enable_oidc(app: Flask, settings: OidcSettings) -> None:
    app.extensions["oidc"] = OidcClient(app, settings)
    app.config["OIDC_ENABLED"] = True
