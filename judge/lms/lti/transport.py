"""HTTP requests to a platform, bounded in time and size. Redirects are never followed."""

import time
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any, NamedTuple, TypeVar

import httpx
import msgspec

from judge import __version__
from judge.lms.lti.model import LtiError, normalize_label, require_origin

T = TypeVar("T")

TIMEOUT_SECONDS = 15
MAX_RESPONSE_BYTES = 20_000_000
_MAX_RETRY_SECONDS = 24 * 3600


class ServiceError(LtiError):
    """A request failed. `is_outage` means that other requests to the platform would fail too."""

    def __init__(
        self, message: str, status: int = 0, is_outage: bool = False, retry_seconds: float = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.is_outage = is_outage
        self.retry_seconds = retry_seconds


class ServiceResponse(NamedTuple):
    location: str  # the URL without its query, which may hold a token
    body: bytes
    next_url: str | None

    def decode_body(self, body_type: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=body_type, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ServiceError(f"{self.location} sent an invalid response: {error}.") from None


def send_request(method: str, url: str, **options: Any) -> ServiceResponse:
    """Raise ServiceError unless the status is 2xx. `options` are those of httpx."""
    require_origin(url, "The address of an LMS service")
    location, body = url.partition("?")[0], bytearray()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        with _get_http_client().stream(method, url, **options) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise ServiceError(f"{location} sent more than {MAX_RESPONSE_BYTES:,} bytes.")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout(f"timed out after {TIMEOUT_SECONDS} seconds")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ServiceError(f"Cannot reach {location}: {error}.", is_outage=True) from None
    if not response.is_success:
        raise _build_status_error(location, response, bytes(body))
    return ServiceResponse(location, bytes(body), response.links.get("next", {}).get("url"))


@cache
def _get_http_client() -> httpx.Client:
    return httpx.Client(timeout=TIMEOUT_SECONDS, headers={"User-Agent": f"judge/{__version__}"})


def _build_status_error(location: str, response: httpx.Response, body: bytes) -> ServiceError:
    status, text = response.status_code, normalize_label(body[:1000].decode(errors="replace"))
    is_throttled = status == 429 or (status == 403 and "Rate Limit Exceeded" in text)  # Canvas
    detail = "" if text.startswith("<") or not text else f": {text}"
    return ServiceError(
        f"{location} responded with {status} {response.reason_phrase[:200]}{detail}",
        status,
        is_outage=is_throttled or status in (502, 503, 504),
        retry_seconds=_parse_retry_after(response.headers.get("Retry-After", "")),
    )


def _parse_retry_after(value: str) -> float:
    if value.isdecimal():
        return min(float(value), _MAX_RETRY_SECONDS)
    date = parsedate_tz(value)
    return min(mktime_tz(date) - time.time(), _MAX_RETRY_SECONDS) if date else 0
