"""An LMS on loopback that behaves as Moodle's source does, and injects faults.

It signs and verifies with PyJWT, so it shares no JOSE code with the site. Its users are invented.
"""

import secrets
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, abort, make_response, render_template_string, request
from werkzeug.serving import make_server

CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
DEEP_LINKING_CLAIM = "https://purl.imsglobal.org/spec/lti-dl/claim/"
GRADE_CLAIM = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"
MEMBERSHIP_CLAIM = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"
TOOL_CONFIGURATION = "https://purl.imsglobal.org/spec/lti-tool-configuration"
SCORE_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/score"
LINE_ITEM_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/lineitem.readonly"
MEMBERSHIP_SCOPE = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/"
CLIENT_ID, DEPLOYMENT_ID, REGISTRATION_TOKEN = "client-1", "7", "registration-token"
TEACHER, ADA, BEN = "2", "11", "12"
FORM_HTML = """{% if target %}<iframe name="tool" width="1100" height="800"></iframe>{% endif %}
<form method="post" action="{{ action }}" target="{{ target }}">
{% for name, value in fields.items() %}<input type="hidden" name="{{ name }}" value="{{ value }}">
{% endfor %}</form><script>document.forms[0].submit()</script>"""


@cache
def get_private_key(key_id):
    return rsa.generate_private_key(65537, 2048)


def sign_token(claims, key_name, key_id, algorithm="RS256"):
    key = jwt.Key.load(get_private_key(key_name), algorithm)
    return jwt.encode(claims, key, algorithm, {"kid": key_id})


@contextmanager
def serve_in_thread(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class FakePlatform:
    def __init__(self):
        self.url = self.tool_url = ""
        self.key_id, self.product, self.page_size = "first", "moodle", 2
        self.users = {}
        self.add_user(TEACHER, "Tess Imani", "tess@example.edu", "Instructor")
        self.add_user(ADA, "Ada Okafor", "ada@example.edu")
        self.add_user(BEN, "Ben Müller", "ben@example.edu")
        self.line_items = {"hw1": "judge:hw1"}  # tags, by id
        self.configuration_changes, self.next_page_url, self.registration = {}, None, None
        self.faults = defaultdict(list)  # by endpoint: responses, or None for the normal one
        self.requests, self.scores, self.content_items = [], [], None
        self.tokens, self.grades, self.timestamps, self.used_hints = {}, {}, {}, set()
        self.on_score = lambda: None  # its result, if any, replaces the response
        self.app = Flask(__name__)
        self.app.before_request(self.inject_fault)
        for rule, view in {
            "/configuration": self.send_configuration,
            "/register": self.register_tool,
            "/jwks": self.send_key_set,
            "/token": self.issue_token,
            "/auth": self.authenticate_user,
            "/members": self.list_members,
            "/lineitems": self.list_line_items,
            "/lineitems/<item>/lineitem/scores": self.save_score,
            "/return": self.save_content_items,
            "/course/<subject>/<target>": self.show_course,
            "/admin": self.show_registration,
        }.items():
            self.app.add_url_rule(rule, view_func=view, methods=["GET", "POST"])

    def add_user(self, subject, name, email="", role="Learner", **fields):
        self.users[subject] = {"name": name, "email": email, "roles": [role], **fields}

    def build_login(self, subject, target):
        """`target` is an assignment's name, or "select" for deep linking."""
        hint = f"{target}:{secrets.token_hex(4)}"
        login = {"iss": self.url, "client_id": CLIENT_ID, "login_hint": subject}
        return login | {"lti_message_hint": hint, "target_link_uri": f"{self.tool_url}/lti/launch"}

    def build_claims(self, query):
        subject, target = query["login_hint"], query["lti_message_hint"].partition(":")[0]
        user, now = self.users[subject], int(time.time())
        claims = {
            "iss": self.url,
            "aud": CLIENT_ID,
            "sub": subject,
            "iat": now,
            "exp": now + 60,
            "nonce": query["nonce"],
            "name": user["name"],
            "email": user["email"],
            f"{CLAIM}version": "1.3.0",
            f"{CLAIM}deployment_id": DEPLOYMENT_ID,
            f"{CLAIM}target_link_uri": f"{self.tool_url}/lti/launch",
            f"{CLAIM}roles": [
                role if "/" in role else f"{ROLE}membership#{role}" for role in user["roles"]
            ],
            f"{CLAIM}context": {"id": "5", "title": "Arithmetic <b>101</b>"},
            f"{CLAIM}lis": {"person_sourcedid": user.get("lis_person_sourcedid", "")},
            f"{CLAIM}tool_platform": {"product_family_code": self.product},
            MEMBERSHIP_CLAIM: {"context_memberships_url": f"{self.url}/members"},
            GRADE_CLAIM: {
                "scope": [LINE_ITEM_SCOPE, SCORE_SCOPE],
                "lineitems": f"{self.url}/lineitems?type_id=7",
            },
        }
        if target == "select":
            return claims | {
                f"{CLAIM}message_type": "LtiDeepLinkingRequest",
                f"{DEEP_LINKING_CLAIM}deep_linking_settings": {
                    "deep_link_return_url": f"{self.url}/return?course=5",
                    "accept_types": ["ltiResourceLink"],
                    "accept_multiple": True,
                    "data": "opaque",
                },
            }
        claims[GRADE_CLAIM]["lineitem"] = self.build_line_item_url(target)
        return claims | {
            f"{CLAIM}message_type": "LtiResourceLinkRequest",
            f"{CLAIM}resource_link": {"id": target},
            f"{CLAIM}custom": {"assignment": target},
        }

    def build_line_item_url(self, item):
        return f"{self.url}/lineitems/{item}/lineitem?type_id=7"

    def sign_claims(self, claims):
        return sign_token(claims, self.key_id, self.key_id)

    def build_launch(self, query):
        return {"state": query["state"], "id_token": self.sign_claims(self.build_claims(query))}

    def decode_tool_token(self, token, audience):
        key = jwt.PyJWKClient(f"{self.tool_url}/lti/jwks").get_signing_key_from_jwt(token)
        return jwt.decode(token, key, ["RS256"], audience=audience, issuer=CLIENT_ID)

    def inject_fault(self):
        self.requests.append(request.endpoint)
        return self.faults[request.endpoint].pop(0) if self.faults[request.endpoint] else None

    def send_configuration(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/auth",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/jwks",
            "registration_endpoint": f"{self.url}/register",
            "https://purl.imsglobal.org/spec/lti-platform-configuration": {
                "product_family_code": self.product
            },
        } | self.configuration_changes

    def register_tool(self):
        if request.authorization.token != REGISTRATION_TOKEN:
            return "invalid_token", 401
        configuration = request.json[TOOL_CONFIGURATION]
        if configuration["domain"] != configuration["target_link_uri"].split("/")[2]:
            return "domain_targetlinkuri_mismatch", 400
        self.registration = request.json
        return {"client_id": CLIENT_ID, TOOL_CONFIGURATION: {"deployment_id": DEPLOYMENT_ID}}

    def send_key_set(self):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(get_private_key(self.key_id).public_key(), True)
        return {"keys": [{"kty": "OKP", "kid": "unsupported"}, key | {"kid": self.key_id}]}

    def issue_token(self):
        self.decode_tool_token(request.form["client_assertion"], f"{self.url}/token")
        self.tokens[token := secrets.token_hex()] = request.form["scope"].split()
        return {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def require_scope(self, scope):
        if scope not in self.tokens.get(request.authorization.token, ()):
            abort(401)

    def authenticate_user(self):
        if (hint := request.args["lti_message_hint"]) in self.used_hints:
            abort(400)
        self.used_hints.add(hint)
        action, fields = request.args["redirect_uri"], self.build_launch(request.args)
        return render_template_string(FORM_HTML, action=action, fields=fields)

    def list_members(self):
        self.require_scope(MEMBERSHIP_SCOPE)
        assert request.accept_mimetypes.best.endswith("nrps.v2.membershipcontainer+json")
        start = request.args.get("from", 0, int)
        end = start + self.page_size
        members = [{"user_id": key, "status": "Active"} | user for key, user in self.users.items()]
        response = make_response({"members": members[start:end]})
        if end < len(members):
            url = self.next_page_url or f"{self.url}/members?from={end}"
            response.headers["Link"] = f'<{url}>; rel="next"'
        return response

    def list_line_items(self):
        self.require_scope(LINE_ITEM_SCOPE)
        return [
            {"id": self.build_line_item_url(key), "tag": tag}
            for key, tag in self.line_items.items()
        ]

    def save_score(self, item):
        self.require_scope(SCORE_SCOPE)
        assert request.content_type == "application/vnd.ims.lis.v1.score+json"
        assert request.args["type_id"] == "7"
        score = request.json
        key = item, score["userId"]
        timestamp = int(datetime.fromisoformat(score["timestamp"]).timestamp())
        if timestamp <= self.timestamps.get(key, 0):
            abort(409)
        self.timestamps[key] = timestamp
        is_final = score["gradingProgress"] == "FullyGraded"
        self.grades[key] = score["scoreGiven"] / score["scoreMaximum"] if is_final else None
        self.scores.append(score)
        return self.on_score() or ""

    def save_content_items(self):
        claims = self.decode_tool_token(request.form["JWT"], self.url)
        assert claims[f"{DEEP_LINKING_CLAIM}data"] == "opaque"
        assert claims[f"{CLAIM}deployment_id"] == DEPLOYMENT_ID
        self.content_items = claims[f"{DEEP_LINKING_CLAIM}content_items"]
        return "Content saved"

    def show_course(self, subject, target):
        action, fields = f"{self.tool_url}/lti/login", self.build_login(subject, target)
        return render_template_string(FORM_HTML, action=action, fields=fields, target="tool")

    def show_registration(self):
        query = f"openid_configuration={self.url}/configuration"
        return f"""<iframe name="tool" width="800" height="400"
            src="{self.tool_url}/lti/register?{query}&registration_token={REGISTRATION_TOKEN}">
            </iframe><script>onmessage = (event) => document.title = event.data.subject</script>"""
