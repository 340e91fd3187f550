"""Response helpers: HTML fragments and downloads."""

import io
from typing import Any

from flask import Response, g, make_response, render_template, request, send_file, url_for

from judge.text import escape_control_characters
from judge.web.site import background_runs


def is_fragment_request() -> bool:
    return "X-Fragment" in request.headers


def render_fragment(
    template: str, status: int = 200, page_template: str = "fragment_page.html", **context: Any
) -> Response:
    """Render `template` from fragments/: alone for site.js, otherwise inside `page_template`."""
    fragment_template = f"fragments/{template}.html"
    if is_fragment_request():
        response = make_response(render_template(fragment_template, **context), status)
        response.headers["X-Fragment"] = "1"
        return response
    html = render_template(page_template, fragment_template=fragment_template, **context)
    return make_response(html, status)


def render_run(run_id: str) -> Response:
    """Render the run's result or, while it is pending, a placeholder with a URL to poll."""
    html = background_runs.wait_for_run(g.account, run_id)
    if html is None:
        poll_url = url_for("submissions.show_run_result", run_id=run_id)
        return render_fragment("pending", 202, poll_url=poll_url, text="Running…")
    return render_fragment("rendered", html=html)


def send_download(filename: str, content: bytes) -> Response:
    filename = escape_control_characters(" ".join(filename.split()))
    response = send_file(io.BytesIO(content), "application/octet-stream", True, filename)
    response.headers["Cache-Control"] = "no-store"
    return response
