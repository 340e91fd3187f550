"""A platform's services: its keys, access tokens, memberships, line items and scores."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from joserfc.errors import JoseError
from joserfc.jwk import RSAKey
from msgspec import Struct

from judge.lms.lti import model
from judge.lms.lti.keys import sign_claims
from judge.lms.lti.model import Member, Platform, Score
from judge.lms.lti.transport import ServiceError, ServiceResponse, send_request

KEY_CACHE_SECONDS = 600
MIN_KEY_REFRESH_SECONDS = 10  # so that tokens with unknown key ids cannot flood the platform
MAX_PAGE_COUNT = 2000
_MEMBERSHIP_TYPE = "application/vnd.ims.lti-nrps.v2.membershipcontainer+json"
_LINE_ITEMS_TYPE = "application/vnd.ims.lis.v2.lineitemcontainer+json"
_SCORE_TYPE = "application/vnd.ims.lis.v1.score+json"


class _KeySet(Struct):
    keys: list[dict[str, Any]]


class _AccessToken(Struct):
    access_token: str
    expires_in: float = 3600


class _Membership(Struct):
    user_id: str | int
    roles: list[str] = []
    status: str | None = None
    name: str | None = None
    given_name: str | None = None
    family_name: str | None = None
    email: str | None = None
    lis_person_sourcedid: str | None = None


class _MembershipPage(Struct):
    members: list[_Membership]


class _LineItem(Struct):
    id: str
    tag: str | None = None


class PlatformClient:
    """Thread-safe. It caches the platform's keys and an access token for each scope."""

    def __init__(self, platform: Platform, get_private_key: Callable[[], str]) -> None:
        self.platform = platform
        self._get_private_key = get_private_key
        self._tokens: dict[str, tuple[str, float]] = {}  # with their expiry times, by scope
        self._keys: list[RSAKey] = []
        self._keys_expiry = self._next_key_refresh = 0.0
        self._keys_lock = threading.Lock()

    def find_keys(self, key_id: str | None) -> list[RSAKey]:
        """Return the public keys that match `key_id`. An unknown id refreshes the cache."""

        def select_keys() -> list[RSAKey]:
            return [key for key in self._keys if key_id is None or key.kid == key_id]

        with self._keys_lock:
            now = time.time()
            is_expired = now > self._keys_expiry
            is_unknown = not (is_expired or select_keys()) and now >= self._next_key_refresh
            if is_unknown:
                self._next_key_refresh = now + MIN_KEY_REFRESH_SECONDS
        if is_expired or is_unknown:  # outside the lock, so that timeouts do not accumulate
            self._keys, self._keys_expiry = self._fetch_keys(), now + KEY_CACHE_SECONDS
        return select_keys()

    def fetch_members(self, url: str) -> list[Member]:
        """Return the active members of every page, or raise ServiceError."""
        return [
            Member(
                str(entry.user_id),
                model.map_roles(entry.roles),
                model.format_name(entry.name, entry.given_name, entry.family_name),
                model.normalize_label(entry.email),
                model.normalize_label(entry.lis_person_sourcedid),
            )
            for page in self._iter_pages(url, model.MEMBERSHIP_SCOPE, _MEMBERSHIP_TYPE)
            for entry in page.decode_body(_MembershipPage).members
            if entry.status in (None, "Active")
        ]

    def fetch_line_items(self, url: str, scope: str) -> dict[str, str | None]:
        """Return, by each line item's URL, the assignment that its tag names."""
        prefix = model.ASSIGNMENT_TAG_PREFIX
        return {
            item.id: item.tag[len(prefix) :] if item.tag and item.tag.startswith(prefix) else None
            for page in self._iter_pages(url, scope, _LINE_ITEMS_TYPE)
            for item in page.decode_body(list[_LineItem])
        }

    def post_score(self, line_item_url: str, subject: str, score: Score, timestamp: float) -> None:
        body: dict[str, Any] = {
            "userId": subject,
            "timestamp": datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds"),
            "activityProgress": "Initialized" if score.points is None else "Completed",
            "gradingProgress": "NotReady" if score.points is None else "FullyGraded",
        }
        if score.points is not None:
            body |= {"scoreGiven": score.points, "scoreMaximum": score.max_points}
        if self.platform.product == "canvas":
            # A new submission would be dated now, and Canvas would apply its late policy to it.
            body["https://canvas.instructure.com/lti/submission"] = {"new_submission": False}
        parts = urlsplit(line_item_url)  # Moodle's has a query
        url = parts._replace(path=f"{parts.path.rstrip('/')}/scores").geturl()
        self._call_service("POST", url, model.SCORE_SCOPE, {"Content-Type": _SCORE_TYPE}, json=body)

    def _fetch_keys(self) -> list[RSAKey]:
        keys = []
        for entry in send_request("GET", self.platform.jwks_url).decode_body(_KeySet).keys:
            if entry.get("kty") == "RSA" and entry.get("use", "sig") == "sig":
                with suppress(JoseError, ValueError, KeyError):  # the other keys remain usable
                    keys.append(RSAKey.import_key(entry))
        return keys

    def _iter_pages(self, url: str, scope: str, media_type: str) -> Iterator[ServiceResponse]:
        origin, visited_urls = model.find_origin(url), {url}
        while True:
            page = self._call_service("GET", url, scope, {"Accept": media_type})
            yield page
            if not page.next_url:
                return
            url = urljoin(url, page.next_url)
            if model.find_origin(url) != origin:  # the request would carry the access token
                raise ServiceError(f"{page.location} links its next page to another origin.")
            if url in visited_urls or len(visited_urls) >= MAX_PAGE_COUNT:
                raise ServiceError(
                    f"{page.location} repeats a page, or has more than {MAX_PAGE_COUNT} pages."
                )
            visited_urls.add(url)

    def _call_service(
        self, method: str, url: str, scope: str, headers: dict[str, str], **options: Any
    ) -> ServiceResponse:
        def send_with_token(token: str) -> ServiceResponse:
            authorization = {"Authorization": f"Bearer {token}"}
            return send_request(method, url, headers=headers | authorization, **options)

        token, expiry = self._tokens.get(scope, ("", 0))
        if time.time() < expiry:
            try:
                return send_with_token(token)
            except ServiceError as error:
                if error.status != 401:  # else the token was revoked
                    raise
        return send_with_token(self._fetch_token(scope))

    def _fetch_token(self, scope: str) -> str:
        platform = self.platform
        claims = {
            "iss": platform.client_id,
            "sub": platform.client_id,
            "aud": platform.token_audience or platform.token_url,
        }
        form = {
            "grant_type": "client_credentials",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": sign_claims(claims, self._get_private_key()),
            "scope": scope,
        }
        try:
            token = send_request("POST", platform.token_url, data=form).decode_body(_AccessToken)
        except ServiceError as error:
            error.is_outage = True
            raise
        self._tokens[scope] = token.access_token, time.time() + 0.9 * token.expires_in
        return token.access_token
