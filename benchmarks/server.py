"""Run `judge serve` on a loopback port, with an HTTP client for it. Tests use both."""

import copy
import csv
import http.client
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

TIMEOUT_SECONDS = 60  # per response
MAX_IDLE_SECONDS = 10  # the server closes a connection that is idle for 20


class RunningServer(NamedTuple):
    process: subprocess.Popen[str]
    url: str
    link: str  # the staff sign-in link that the server printed


@contextmanager
def run_server(*options: object, port: int = 0) -> Iterator[RunningServer]:
    command = [sys.executable, "-m", "judge", "serve", "--port", *map(str, (port, *options))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            link_matches = (re.search(r"(http://\S+)/in/\w+", line) for line in process.stdout)
            link = next(filter(None, link_matches), None)
            if not link:
                raise RuntimeError("judge serve did not start")
            yield RunningServer(process, link[1], link[0])
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


def read_sign_in_links(output_directory: Path) -> dict[str, str]:
    with (output_directory / "links.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row["link"] for row in csv.DictReader(file)}


def _create_connection(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)


class SiteClient:
    """Signs in with a link, and sends the same requests as the page's JavaScript."""

    def __init__(self, link: str) -> None:
        link_path = urlsplit(link).path
        self._connection = _create_connection(link)
        self._cookie = ""
        self._last_request_time = time.monotonic()
        if self._load_csrf_token(link_path) == 200:
            self.post(link_path)
        self._load_csrf_token("/receipt")

    def copy_session(self, url: str) -> "SiteClient":
        """Return a client with this session, for another process of the site."""
        client = copy.copy(self)
        client._connection = _create_connection(url)
        return client

    def get(self, path: str, fragment: bool = True) -> tuple[int, str]:
        return self._send_request("GET", path, None, fragment)

    def post(self, path: str, **fields: str) -> tuple[int, str]:
        return self._send_request(
            "POST", path, urlencode({"csrf_token": self._csrf_token, **fields})
        )

    def submit(self, challenge: str, code: str, prefix: str = "") -> str:
        """Submit `code`, poll until it is graded, and return the verdict's HTML.

        On a course site, `prefix` is the assignment's path.
        """
        return self.poll_until_done(*self.post(f"{prefix}/c/{challenge}/submit", code=code))

    def poll_until_done(self, status: int, text: str, stop_event: Event | None = None) -> str:
        """Return the final HTML after a response, or the pending HTML once `stop_event` is set."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        poll_interval_seconds = 0.5
        while status == 202 and time.monotonic() < deadline:
            if (stop_event or Event()).wait(poll_interval_seconds):
                return text
            poll_interval_seconds = min(poll_interval_seconds * 1.5, 5)
            status, text = self.get(re.findall(r'data-poll="(.+?)"', text)[0])
        if status != 200:
            raise RuntimeError(f"the request returned status {status}: {text[:500]}")
        return text

    def disconnect(self) -> None:
        """The next request connects again."""
        self._connection.close()

    def _load_csrf_token(self, path: str) -> int:
        status, text = self.get(path)
        self._csrf_token = next(iter(re.findall(r'name="csrf_token" value="(.+?)"', text)), "")
        return status

    def _send_request(
        self, method: str, path: str, body: str | None, fragment: bool = True
    ) -> tuple[int, str]:
        content_type_header = {"Content-Type": "application/x-www-form-urlencoded"} if body else {}
        headers = {
            "Cookie": self._cookie,
            **({"X-Fragment": "1"} if fragment else {}),
            **content_type_header,
        }
        if time.monotonic() > self._last_request_time + MAX_IDLE_SECONDS:
            self.disconnect()
        self._last_request_time = time.monotonic()
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        self._cookie = response.getheader("Set-Cookie", self._cookie).partition(";")[0]
        return response.status, response.read().decode(errors="replace")
