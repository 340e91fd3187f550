"""The options of `judge serve` that configure OpenID Connect."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judge.cli.extras import require_extra
from judge.cli.options import EXISTING_FILE
from judge.errors import InputError
from judge.text import decode_text

if TYPE_CHECKING:
    from judge.web.oidc_client import OidcSettings

SECRET_VARIABLE = "JUDGE_OIDC_CLIENT_SECRET"
_OPTIONS: dict[str, dict[str, Any]] = {
    "issuer": {"metavar": "URL", "help": "An OpenID Connect provider to sign in with."},
    "client-id": {"metavar": "ID", "help": "The site's client id at that provider."},
    "secret-file": {
        "type": EXISTING_FILE,
        "help": f"A private file with the client secret.  [default: ${SECRET_VARIABLE}]",
    },
    "claim": {
        "metavar": "NAME",
        "help": "The claim to match to the roster.  [default: a verified email address]",
    },
    "scope": {"metavar": "NAMES", "help": "Scopes besides openid, email and profile."},
}


def oidc_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the `oidc_*` parameters of `read_oidc_settings`."""
    for name, attributes in reversed(_OPTIONS.items()):
        variable = f"JUDGE_OIDC_{name.upper().replace('-', '_')}"
        command = click.option(f"--oidc-{name}", envvar=variable, **attributes)(command)
    return command


def read_oidc_settings(
    is_class: bool,
    oidc_issuer: str | None,
    oidc_client_id: str | None,
    oidc_secret_file: Path | None,
    oidc_claim: str | None,
    oidc_scope: str | None,
) -> "OidcSettings | None":
    # It is removed so that no child process inherits it.
    secret = os.environ.pop(SECRET_VARIABLE, "").strip()
    if not any([oidc_issuer, oidc_client_id, oidc_secret_file, oidc_claim, oidc_scope]):
        return None
    if not is_class:
        raise InputError("OpenID Connect needs a class: give --course or --roster.")
    if not (oidc_issuer and oidc_client_id):
        raise InputError("OpenID Connect needs both --oidc-issuer and --oidc-client-id.")
    with require_extra("web"):
        from judge.web.oidc_client import OidcSettings, is_secure_url
    if not is_secure_url(oidc_issuer):
        raise InputError("--oidc-issuer must be an https URL, or http on loopback.")
    if oidc_secret_file:
        secret = _read_secret_file(oidc_secret_file)
    if not secret:
        raise InputError(f"Put the client secret in {SECRET_VARIABLE} or in --oidc-secret-file.")
    scopes = tuple((oidc_scope or "").split())
    return OidcSettings(oidc_issuer, oidc_client_id, secret, oidc_claim or None, scopes)


def _read_secret_file(path: Path) -> str:
    if sys.platform != "win32" and path.stat().st_mode & 0o077:
        raise InputError(f"Other users can access --oidc-secret-file. Run: chmod 600 {path}")
    return decode_text(path.read_bytes()).strip()
