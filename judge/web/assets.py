"""The static files: the site's own, and the Ace editor's."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

from flask import Response, abort, send_file, url_for

from judge.reports.pages import TEMPLATES

ASSET_MAX_AGE_SECONDS = 365 * 24 * 3600
_ACE_PATTERNS = ("ace.js", "mode-python.js", "ext-searchbox.js", "css/ace.css", "css/main-*")
# Located through the package's metadata, because importing django_ace would import Django.
_ACE_DIRECTORY = Path(
    str(metadata.distribution("django-ace").locate_file("django_ace/static/django_ace/ace"))
)
ASSET_PATHS = {
    **{path.name: path for path in Path(__file__).with_name("static").iterdir()},
    "base.css": TEMPLATES / "base.css",
    **{
        path.relative_to(_ACE_DIRECTORY.parent).as_posix(): path
        for pattern in _ACE_PATTERNS
        for path in _ACE_DIRECTORY.glob(pattern)
    },
}


@cache
def _compute_assets_digest() -> str:
    contents = (path.read_bytes() for _, path in sorted(ASSET_PATHS.items()))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:10]


def build_asset_url(name: str) -> str:
    return url_for("static", version=_compute_assets_digest(), name=name)


def send_asset(version: str, name: str) -> Response:
    """`version` is a content digest, so browsers can cache the asset without revalidation."""
    path = ASSET_PATHS.get(name) or abort(404)
    # The Windows registry may map .js to text/plain.
    mimetype = "text/javascript" if path.suffix == ".js" else None
    return send_file(path, mimetype, max_age=ASSET_MAX_AGE_SECONDS)
