"""The client of `judge submit`: the site's address, saved tokens and the HTTP requests."""

import ipaddress
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
import msgspec

from judge.cache import compute_digest, get_config_directory
from judge.errors import InputError, JudgeError
from judge.files import create_private_directory, write_atomically
from judge.services.submit_protocol import (
    RECEIPTS_PATH,
    SUBMISSIONS_PATH,
    ErrorReport,
    SubmissionReport,
)

REQUEST_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 1


class InvalidTokenError(InputError):
    pass


def parse_origin(url: str) -> str:
    """Return the scheme, host and port of `url`. Raise InputError if a token would be exposed."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise InputError("--url is the site's address, such as https://judge.example.edu.")
    if address.scheme == "http" and not _is_loopback(address.host):
        raise InputError(
            f"The token is not sent to {address.host} over plain http, where others on the "
            "network could read it. Use the site's https:// address."
        )
    return f"{address.scheme}://{address.netloc.decode()}"


def read_saved_token(origin: str) -> str | None:
    path = _get_token_path(origin)
    return path.read_text("utf-8").strip() if path.is_file() else None


def save_token(origin: str, token: str) -> None:
    path = _get_token_path(origin)
    create_private_directory(path.parent)
    write_atomically(path, token.encode())


def delete_saved_token(origin: str) -> None:
    _get_token_path(origin).unlink(missing_ok=True)


class SubmitClient:
    def __init__(self, origin: str, token: str) -> None:
        if not (token.isascii() and token.isalnum()):
            raise InvalidTokenError(f"That is not a token. Copy one from {origin}/token.")
        self._origin, self._token = origin, token

    def submit_files(
        self, files: Mapping[str, bytes], assignment: str | None, challenge: str | None
    ) -> SubmissionReport:
        """Create an attempt. The first entry of `files` is the main file."""
        try:
            return self._send_request(
                "POST",
                SUBMISSIONS_PATH,
                data={"assignment": assignment or "", "challenge": challenge or ""},
                files=[("files", upload) for upload in files.items()],
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise JudgeError(
                f"Cannot connect to {self._origin}: {error}. Nothing was submitted."
            ) from None
        except httpx.HTTPError as error:
            raise JudgeError(
                f"{self._origin} did not respond ({error}). The submission may have arrived: "
                "check your attempts on the site before you submit again."
            ) from None

    def wait_for_result(self, report: SubmissionReport, timeout_seconds: float) -> SubmissionReport:
        """Return the last report received. The attempt is stored, so errors are only retried."""
        deadline = time.monotonic() + timeout_seconds
        while report.pending and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_SECONDS)
            try:
                report = self._send_request("GET", f"{RECEIPTS_PATH}/{report.receipt}")
            except (httpx.HTTPError, JudgeError):
                continue
        return report

    def _send_request(self, method: str, path: str, **options: Any) -> SubmissionReport:
        response = httpx.request(
            method,
            self._origin + path,
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=REQUEST_TIMEOUT_SECONDS,
            follow_redirects=False,
            # A proxy from the environment would receive a plain http request's token.
            trust_env=self._origin.startswith("https:"),
            **options,
        )
        try:
            if response.is_success:
                return msgspec.json.decode(response.content, type=SubmissionReport)
            message = msgspec.json.decode(response.content, type=ErrorReport).error
        except msgspec.DecodeError:
            raise JudgeError(
                f"{self._origin} responded with HTTP status {response.status_code}, and not as a "
                "judge site does. Check --url, and your attempts on the site."
            ) from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise InvalidTokenError(message)
        raise InputError(message) if response.is_client_error else JudgeError(message)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _get_token_path(origin: str) -> Path:
    return get_config_directory() / "tokens" / compute_digest(origin)
