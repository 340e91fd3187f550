"""The site's RSA keys, which sign client assertions and deep linking responses."""

import secrets
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from joserfc import jwt
from joserfc.jwk import RSAKey

ALGORITHM = "RS256"  # the one that LTI requires of every platform and tool
CLOCK_SKEW_SECONDS = 60
_TOKEN_LIFETIME_SECONDS = 240  # with the skew, within the 5 minutes that Canvas allows


def generate_private_key() -> str:
    """Return a key in PEM format."""
    return RSAKey.generate_key(2048).as_pem(private=True).decode()


def build_key_set(private_keys: Iterable[str]) -> dict[str, Any]:
    return {"keys": [_import_key(pem).as_dict(private=False) for pem in private_keys]}


def sign_claims(claims: dict[str, Any], private_key: str) -> str:
    key, now = _import_key(private_key), int(time.time())
    # Moodle rejects an `iat` that is ahead of its own clock.
    validity = {"iat": now - CLOCK_SKEW_SECONDS, "exp": now + _TOKEN_LIFETIME_SECONDS}
    header = {"alg": ALGORITHM, "kid": key.kid}
    return jwt.encode(header, {**claims, **validity, "jti": secrets.token_hex(16)}, key)


@lru_cache(maxsize=8)  # importing validates the key, which is slow
def _import_key(pem: str) -> RSAKey:
    key = RSAKey.import_key(pem, {"use": "sig", "alg": ALGORITHM})
    key.ensure_kid()
    return key
