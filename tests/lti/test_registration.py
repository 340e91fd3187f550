"""Registration, approval, deep linking and key rotation."""

import html
import re

import httpx
import jwt

from judge.storage.lti_registrations import MAX_PENDING_COUNT
from tests.lti.conftest import parse_fields
from tests.lti.fake_platform import ADA, CLAIM, CLIENT_ID, TEACHER, TOOL_CONFIGURATION


def get_frame_ancestors(response):
    return response.headers["Content-Security-Policy"].partition("frame-ancestors ")[2]


def test_request_causes_no_traffic_until_an_instructor_approves(create_lti_site):
    site = create_lti_site()
    page = site.request_registration()
    code = re.search(r"<strong>(\w+)</strong>", page.text)[1]
    site.run_worker()
    assert f"Registration request {code}" in site.staff.get_text("/staff/lms")
    assert site.lms.requests == []
    assert get_frame_ancestors(page) == site.lms.url
    assert get_frame_ancestors(site.staff.get("/staff/lms")) == "'none'"
    anonymous = site.create_anonymous_client()
    assert (
        anonymous.client.post("/lti/login", data=site.lms.build_login(ADA, "")).status_code == 400
    )

    assert site.post_settings("registrations").status_code == 303
    assert "data-registered" in anonymous.get(page.request.path).text
    assert site.lms.registration["redirect_uris"] == [f"{site.site.origin}/lti/launch"]
    assert get_frame_ancestors(site.staff.get("/staff/lms")) == site.lms.url
    assert [entry.token for entry in site.lti.platforms.store.get_registrations().values()] == [""]


def test_declined_expired_and_excess_requests_are_never_sent(create_lti_site):
    site = create_lti_site()
    page = site.request_registration()
    site.post_settings("registrations", decline="1")
    assert site.staff.get(page.request.path).status_code == 404
    site.request_registration()
    fields = parse_fields(site.staff.get("/staff/lms"))
    site.clock.shift(3601)
    assert site.staff.post("/staff/lms/registrations", **fields).status_code == 400
    for _ in range(MAX_PENDING_COUNT + 3):
        site.clock.shift(10)
        site.request_registration()
    assert len(site.lti.platforms.store.get_registrations()) == MAX_PENDING_COUNT
    assert site.request_registration(invitation="unknown").status_code == 400
    assert site.lms.requests == []


def test_invalid_configuration_urls_are_rejected(create_lti_site):
    site = create_lti_site()
    url = site.lms.url
    for text in ("", "ftp://localhost/", f"{url}; script-src *", f"{url}/\n", "http://a@localhost"):
        response = site.request_registration(openid_configuration=text)
        assert (response.status_code, get_frame_ancestors(response)) == (400, "'none'")


def test_invitation_registers_once_and_survives_a_failure(create_lti_site):
    site = create_lti_site()
    page = site.post_settings("invitations")
    link = html.unescape(re.search(r'name="link" value="(.+?)"', page.text)[1])
    assert "invalid_token" in site.request_registration(link, registration_token="stale").text
    assert "data-registered" in site.request_registration(link).text
    assert site.request_registration(link).status_code == 400
    assert site.lms.requests.count("register_tool") == 2


def test_foreign_issuer_and_redirect_are_rejected(create_lti_site):
    site = create_lti_site()
    site.request_registration()
    site.lms.faults["send_configuration"] = [("", 302, {"Location": f"{site.lms.url}/jwks"})]
    assert "302" in site.post_settings("registrations").text
    site.lms.configuration_changes = {"issuer": site.site.origin}
    assert "another origin" in site.post_settings("registrations").text
    assert site.lms.requests == ["send_configuration"] * 2


def test_manual_registration_and_removal(create_lti_site):
    site = create_lti_site()
    url, path = site.lms.url, "platforms/new"
    fields = {"issuer": url, "client_id": CLIENT_ID, "authorization_url": f"{url}/auth"}
    fields |= {"token_url": f"{url}/token", "jwks_url": f"{url}/jwks"}
    assert site.post_settings(path, **fields | {"jwks_url": "certs.php"}).status_code == 400
    assert site.post_settings(path, **fields).status_code == 303
    site.launch(TEACHER)
    site.post_settings("courses/connect")
    ada, names = site.sign_in_member(ADA), site.get_learner_names()
    site.post_settings("platforms/remove")
    response = ada.get("/a/hw1")
    assert (response.status_code, get_frame_ancestors(response)) == (401, "'none'")
    site.connect_course()
    assert site.get_learner_names() == names


def test_canvas_gets_its_extensions(create_lti_site):
    site = create_lti_site()
    site.lms.product = "canvas"
    site.connect_course()
    configuration = site.lms.registration[TOOL_CONFIGURATION]
    assert configuration["https://canvas.instructure.com/lti/privacy_level"] == "public"
    assert "assignment_selection" in configuration["messages"][0]["placements"]
    key = httpx.get(f"{site.site.origin}/lti/canvas.json").json()
    assert len(httpx.get(key["public_jwk_url"]).json()["keys"]) == 2
    (item,) = site.select_content("hw1")
    changes = {f"{CLAIM}custom": [], f"{CLAIM}target_link_uri": item["url"]}
    changes[f"{CLAIM}launch_presentation"] = {"return_url": "https://canvas.example.edu/courses/5"}
    response = site.launch(ADA, changes=changes)[1]
    assert response.location.startswith("/a/hw1")
    assert "https://canvas.example.edu" in get_frame_ancestors(response).split()


def test_deep_linking_sends_title_points_and_dates(connected):
    assert connected.select_content() == []
    first, second = connected.select_content("hw1", "hw2")
    assert first["submission"] == {"endDateTime": "2027-02-08T12:00:00+00:00"}
    assert second == {
        "type": "ltiResourceLink",
        "title": "hw2",
        "custom": {"assignment": "hw2"},
        "lineItem": {"label": "hw2", "scoreMaximum": 2, "resourceId": "hw2", "tag": "judge:hw2"},
        "available": {"startDateTime": "2027-02-10T09:00:00+00:00"},
        "submission": {"endDateTime": "2027-02-15T12:00:00+00:00"},
    }
    assert connected.launch(ADA, "select")[1].status_code == 403
    signed_request = parse_fields(connected.launch(TEACHER, "select")[1])["request"]
    assert connected.staff.post("/staff/lms/selection", request=signed_request).status_code == 400


def test_rotation_signs_with_a_key_that_was_already_published(connected):
    def fetch_keys():
        keys = httpx.get(f"{connected.site.origin}/lti/jwks").json()["keys"]
        assert all(key.keys() == {"kty", "kid", "alg", "use", "n", "e"} for key in keys)
        return [key["kid"] for key in keys]

    current_id, next_id = fetch_keys()
    connected.post_settings("keys")
    client, picker = connected.launch(TEACHER, "select")
    token = parse_fields(client.client.post("/staff/lms/selection", data=parse_fields(picker)))
    assert jwt.get_unverified_header(token["JWT"])["kid"] == next_id
    assert current_id in fetch_keys()
    connected.post_settings("keys")
    assert current_id not in fetch_keys()
