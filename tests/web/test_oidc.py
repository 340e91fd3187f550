"""OpenID Connect sign-in, against nanoidp and a fault-injecting provider. Users are invented."""

import socket
import sys
import time
from functools import partial

import httpx
import pytest
import yaml
from joserfc.jwk import OctKey

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from judge.services.course_edits import adopt_course
from judge.storage.accounts import Account
from judge.storage.database import Database
from judge.web import oidc_client
from judge.web.site import Site
from tests.web import oidc_provider
from tests.web.conftest import CourseHarness
from tests.web.oidc_provider import CLIENT_ID, CLIENT_SECRET, generate_key, sign_token
from tests.web.processes import find_free_port, run_listener
from tests.web.term_site import COURSE_YAML, write_course

ROSTER_CSV = """ID,Name,Email
ada,Ada Okafor,ada@example.edu
kai,Kai Müller,kai@example.edu
1042,Cy Rao,
dee,Dee Park,dee@example.edu
"""
STAFF_YAML = """
staff:
  tomas: {name: Tomas Vega, email: vega@example.edu, role: instructor}
  assistant: {name: Dee Park, email: dee@example.edu}
"""


def build_claims(address, **claims):
    return {"email": address, "email_verified": True} | claims


ADA_CLAIMS = build_claims("ada@example.edu")


@pytest.fixture
def course_path(tmp_path):
    write_course(tmp_path)
    (tmp_path / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    (tmp_path / "course.yaml").write_text(COURSE_YAML + STAFF_YAML)
    return tmp_path / "course.yaml"


class OidcHarness(CourseHarness):
    def configure_client(self, **values):
        defaults = {"issuer": self.provider.issuer, "client_secret": CLIENT_SECRET}
        settings = oidc_client.OidcSettings(client_id=CLIENT_ID, **defaults | values)
        oidc_client.enable_oidc(self.app, settings)

    def start_flow(self, claims, encode_token=None):
        client = self.app.test_client()
        location = client.get("/oidc/start").location
        return client, self.provider.authorize_user(location, claims, encode_token)

    def run_flow(self, claims, encode_token=None):
        """Return the signed-in account's id, or the status of the refusal."""
        client, callback_path = self.start_flow(claims, encode_token)
        self.response = client.get(callback_path)
        with client.session_transaction() as session:
            account = self.site.accounts.find_by_session(session.get("token", ""))
        return account.id if account else self.response.status_code


@pytest.fixture
def oidc(course_path, grader):
    with Database(course_path.parent / "grades") as database, oidc_provider.run_provider() as fake:
        adopt_course(database, course_path)
        harness = OidcHarness(Site(database, grader, "http://localhost"))
        harness.provider = fake
        harness.configure_client()
        yield harness
        harness.site.jobs.close()


def test_only_verified_address_of_exactly_one_entry_signs_in(oidc):
    for claims, expected in [
        (ADA_CLAIMS, "ada"),
        (build_claims("ADA@Example.edu", email_verified="true"), "ada"),
        (build_claims("vega@example.edu"), "tomas"),
        *((ADA_CLAIMS | {"email_verified": value}, 403) for value in (False, "false", None, 1)),
        (build_claims("dee@example.edu"), 403),  # both a learner and a grader
        (build_claims("\N{KELVIN SIGN}ai@example.edu"), 403),
        (build_claims("ada"), 403),
        (build_claims(""), 403),
        (build_claims({"value": "ada@example.edu"}), 403),
        (build_claims("<b>other@example.edu", name="Ada Okafor", sub="ada"), 403),
    ]:
        assert oidc.run_flow(claims) == expected, claims
    assert "&lt;b&gt;other@example.edu is not on the roster" in oidc.response.text


def test_configured_claim_matches_learner_id_and_never_staff_id(oidc):
    oidc.configure_client(claim_name="uid")
    for claims, expected in [
        ({"uid": "ada"}, "ada"),
        ({"uid": 1042}, "1042"),
        ({"uid": ["kai"]}, "kai"),
        ({"uid": ["kai", "ada"]}, 403),
        ({"uid": "tomas"}, 403),
        ({"uid": "vega@example.edu"}, "tomas"),
        (build_claims("vega@example.edu", uid="tv9"), "tomas"),
        (build_claims("vega@example.edu", uid="tv9", email_verified=False), 403),
        (ADA_CLAIMS, 403),
    ]:
        assert oidc.run_flow(claims) == expected, claims
    oidc.configure_client(claim_name="email")
    assert oidc.run_flow(ADA_CLAIMS | {"email_verified": None}) == "ada"
    assert oidc.run_flow(ADA_CLAIMS | {"email_verified": False}) == 403


def test_invalid_id_tokens_are_rejected(oidc):
    for claims in [
        {"iss": "http://127.0.0.1/other"},
        {"aud": "other"},
        {"aud": [CLIENT_ID, "other"], "azp": "other"},
        {"exp": int(time.time()) - 600},
        {"exp": "never"},
        {"nonce": "other"},
        *({name: None} for name in ("nonce", "exp", "sub", "iss", "aud")),
    ]:
        assert oidc.run_flow(ADA_CLAIMS | claims) == 401, claims
    symmetric_key = OctKey.import_key(CLIENT_SECRET, {"kid": "first"})
    for encode_token in [
        partial(sign_token, key=generate_key("first")),
        partial(sign_token, key=generate_key("unknown")),
        partial(sign_token, key=symmetric_key, algorithm="HS256"),
        oidc_provider.encode_unsigned_token,
        lambda claims: "not.a.token",
        lambda claims: {"userinfo": claims},  # a token response without an ID token
    ]:
        assert oidc.run_flow(ADA_CLAIMS, encode_token) == 401, encode_token


def test_callback_needs_its_own_browser_state_and_code(oidc, caplog):
    client, callback_path = oidc.start_flow(ADA_CLAIMS)
    other_client, other_path = oidc.start_flow(ADA_CLAIMS)
    assert other_client.get(callback_path).status_code == 400
    assert client.get("/oidc/callback").status_code == 400
    assert client.get(f"{callback_path}&iss=other").status_code == 401
    assert client.get("/oidc/callback?error=access_denied").status_code == 401
    assert client.get(callback_path).status_code == 303
    assert client.get(callback_path).status_code == 400
    code = oidc.start_flow(ADA_CLAIMS)[1].partition("=")[2].partition("&")[0]
    state = other_path.partition("&")[2]  # of a flow with another PKCE verifier
    assert other_client.get(f"/oidc/callback?code={code}&{state}").status_code == 401
    assert "invalid_grant" in caplog.text and code not in caplog.text


def test_userinfo_supplies_missing_claims_for_same_subject(oidc):
    oidc.provider.userinfo = ADA_CLAIMS | {"sub": "1"}
    assert oidc.run_flow({}) == "ada"
    assert oidc.run_flow({"sub": "2"}) == 401
    oidc.provider.userinfo = {"sub": "1", "email_verified": True}
    assert oidc.run_flow({"email": "ada@example.edu"}) == 403


def test_revocation_blocks_user_who_never_had_link(oidc):
    staff = oidc.sign_in_staff()
    staff.post("/staff/people/revoke", id="ada", role="learner")
    assert oidc.run_flow(ADA_CLAIMS) == 403
    staff.post("/staff/people/link", id="ada", role="learner")
    assert oidc.run_flow(ADA_CLAIMS) == "ada"
    assert not oidc.site.accounts.is_revoked(Account("learner", "kai"))


def test_key_rotation_and_secret_in_request_body(oidc):
    oidc.provider.metadata = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    assert oidc.run_flow(ADA_CLAIMS) == "ada"
    oidc.provider.key = generate_key("second")
    assert oidc.run_flow(ADA_CLAIMS) == "ada"


def test_provider_failure_leaves_links_working(oidc, monkeypatch):
    client = oidc.app.test_client()
    for metadata in ({"issuer": "other"}, {"token_endpoint": "ftp://127.0.0.1"}, {"jwks_uri": 1}):
        oidc.provider.metadata = metadata
        assert client.get("/oidc/start").status_code == 502, metadata
    oidc.provider.metadata = {}
    assert oidc.run_flow(ADA_CLAIMS) == "ada"
    monkeypatch.setattr(oidc_client, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:  # it never responds
        oidc.configure_client(issuer=f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert [client.get("/oidc/start").status_code for _ in range(2)] == [502, 502]
        listener.accept()[0].close()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):  # the second request made no connection
            listener.accept()
    assert "Kai Müller" in oidc.sign_in_learner("kai").get_text("/")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_incomplete_or_unsafe_options_are_refused(course_path, judge_cli, monkeypatch):
    monkeypatch.chdir(course_path.parent)
    (secret_path := course_path.with_name("secret")).write_text(CLIENT_SECRET)
    secret_path.chmod(0o644)
    issuer = ["--oidc-issuer", "https://127.0.0.1"]
    for options, expected in [
        ([], "both --oidc-issuer and"),
        (["--oidc-issuer", "ftp://127.0.0.1"], "must be an https URL"),
        (issuer, "JUDGE_OIDC_CLIENT_SECRET"),
        ([*issuer, "--oidc-secret-file", secret_path], "chmod 600"),
    ]:
        result = judge_cli("serve", "--course", course_path, "--oidc-client-id", "judge", *options)
        assert result.returncode == 2 and expected in result.stderr


def test_nanoidp_signs_in_to_served_site(course_path, tmp_path, grader, capfd):
    provider_port, site_port = find_free_port(), find_free_port()
    issuer = f"http://127.0.0.1:{provider_port}"
    client_settings = {
        "client_id": CLIENT_ID,
        "client_secret": CLIENT_SECRET,
        "redirect_uris": [f"http://127.0.0.1:{site_port}/oidc/callback"],
    }
    (directory := tmp_path / "nanoidp").mkdir()
    settings = {"oauth": {"issuer": issuer, "clients": [client_settings]}}
    (directory / "settings.yaml").write_text(yaml.safe_dump(settings))
    users = {"users": {"okafor": {"password": "invented", "email": "ada@example.edu"}}}
    (directory / "users.yaml").write_text(yaml.safe_dump(users))
    (secret_path := tmp_path / "secret").touch(0o600)
    secret_path.write_text(f"{CLIENT_SECRET}\r\n", "utf-8-sig")
    command = [sys.executable, "-m", "nanoidp", "--config", directory, "--profile", "oauth21"]
    with (
        run_server(
            *("--course", course_path, "--out", tmp_path / "grades", "--log-requests"),
            *("--oidc-issuer", issuer, "--oidc-client-id", CLIENT_ID),
            *("--oidc-secret-file", secret_path, "--sandbox", grader.backend_name),
            port=site_port,
        ) as server,
        run_listener(
            [*command, "--host", "127.0.0.1", "--port", provider_port], provider_port, directory
        ),
        httpx.Client(follow_redirects=True, trust_env=False) as browser,
    ):
        assert 'href="/oidc/start"' in browser.get(server.url).text
        form_page = browser.get(f"{server.url}/oidc/start")
        page = browser.post(form_page.url, data={"username": "okafor", "password": "invented"})
        assert "Ada Okafor" in page.text and page.url == f"{server.url}/"
        link_client = SiteClient(read_sign_in_links(tmp_path / "grades")["kai"])
        assert "Kai Müller" in link_client.get("/")[1]
        link_client.disconnect()
    log = capfd.readouterr().err
    assert "GET /oidc/callback 303" in log
    assert page.history[-1].url.params["code"] not in log and CLIENT_SECRET not in log
