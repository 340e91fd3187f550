"""A fault-injecting OpenID Connect provider on loopback."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from flask import Flask, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

CLIENT_ID, CLIENT_SECRET = "judge", "invented-client-secret"


def encode_base64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def generate_key(key_id):
    return RSAKey.generate_key(2048, {"kid": key_id})


def sign_token(claims, key, algorithm="RS256"):
    return jwt.encode({"alg": algorithm, "kid": key.kid}, claims, key)


def encode_unsigned_token(claims):
    parts = ({"alg": "none", "kid": "first"}, claims)
    return ".".join(encode_base64(json.dumps(part).encode()) for part in parts) + "."


class FakeProvider:
    def __init__(self):
        self.key, self.issuer = generate_key("first"), None
        self.metadata, self.userinfo, self.grants = {}, {"sub": "1"}, {}
        self.app = Flask("provider")
        self.app.get("/.well-known/openid-configuration")(self.send_metadata)
        self.app.post("/token")(self.redeem_code)
        self.app.get("/keys", endpoint="keys")(lambda: KeySet([self.key]).as_dict(private=False))
        self.app.get("/userinfo", endpoint="userinfo")(lambda: self.userinfo)

    def send_metadata(self):
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "jwks_uri": f"{self.issuer}/keys",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "id_token_signing_alg_values_supported": ["RS256", "HS256", "none"],
        } | self.metadata

    def authorize_user(self, authorization_url, claims, encode_token=None):
        """Return the callback's path. A claim whose value is None is omitted."""
        query, now = dict(parse_qsl(urlsplit(authorization_url).query)), int(time.time())
        assert query["code_challenge_method"] == "S256"
        defaults = {"iss": self.issuer, "aud": CLIENT_ID, "sub": "1", "nonce": query["nonce"]}
        claims = defaults | {"iat": now, "exp": now + 60} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        id_token = encode_token(claims) if encode_token else sign_token(claims, self.key)
        code = secrets.token_urlsafe()
        self.grants[code] = query["code_challenge"], id_token
        return f"{urlsplit(query['redirect_uri']).path}?code={code}&state={query['state']}"

    def redeem_code(self):
        challenge, id_token = self.grants.pop(request.form.get("code"), (None, None))
        if self.metadata.get("token_endpoint_auth_methods_supported") == ["client_secret_post"]:
            secret = request.form.get("client_secret")
        else:
            secret = request.authorization.password
        verifier_digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
        if secret != CLIENT_SECRET or challenge != encode_base64(verifier_digest):
            return {"error": "invalid_grant", "error_description": request.form.get("code")}, 400
        response = {"access_token": "access", "token_type": "Bearer"}
        return response | (id_token if isinstance(id_token, dict) else {"id_token": id_token})


@contextmanager
def run_provider():
    provider = FakeProvider()
    server = make_server("127.0.0.1", 0, provider.app, threaded=True)
    provider.issuer = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield provider
    finally:
        server.shutdown()
        server.server_close()
