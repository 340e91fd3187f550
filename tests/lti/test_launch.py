"""Validation of a launch, its roles and its course."""

import base64
import json
import time

import jwt
import pytest

from judge.lms.lti.model import map_roles
from tests.lti.conftest import parse_fields
from tests.lti.fake_platform import ADA, BEN, CLAIM, CLIENT_ID, ROLE, TEACHER, sign_token


def is_signed_in(client):
    return client.get("/a/hw1").status_code == 200


def test_launch_signs_in_and_opens_the_assignment(connected):
    ada, response = connected.launch(ADA)
    assert "Ada Okafor" in ada.get_text(response.location)
    assert response.location.startswith("/a/hw1")
    assert ada.get("/staff/lms").status_code == 403
    cookies = [text for text in response.headers.getlist("Set-Cookie") if "judge-lti" not in text]
    assert ["Partitioned" in text for text in cookies] == [False, True]
    teacher, response = connected.launch(TEACHER)
    assert response.location == "/a/hw1/staff"
    assert "Arithmetic <b>" not in teacher.get("/staff/lms").text
    assert connected.launch(ADA, "removed")[1].location == "/"
    ada.post("/out")
    assert not is_signed_in(ada)


def test_invalid_claims_are_rejected(connected):
    now = time.time()
    for name, value in [
        ("iss", connected.site.origin),
        ("aud", "other"),
        ("aud", [CLIENT_ID, "other"]),
        ("azp", "other"),
        ("exp", now - 120),
        ("exp", "nan"),
        ("exp", None),
        ("iat", now + 600),
        ("nbf", now + 600),
        ("nonce", "é"),
        ("nonce", connected.start_login(ADA)[1]["nonce"]),
        ("sub", ""),
        ("sub", None),
        (f"{CLAIM}deployment_id", "8"),
        (f"{CLAIM}version", "1.1"),
        (f"{CLAIM}message_type", "LtiSubmissionReviewRequest"),
        (f"{CLAIM}message_type", "LtiDeepLinkingRequest"),
        (f"{CLAIM}resource_link", None),
        (f"{CLAIM}context", None),
        (f"{CLAIM}roles", "Instructor"),
    ]:
        client, response = connected.launch(ADA, changes={name: value})
        assert (response.status_code, is_signed_in(client)) == (400, False), (name, value)
    valid_changes = {"aud": [CLIENT_ID, "other"], "azp": CLIENT_ID, f"{CLAIM}lis": [], "name": None}
    assert is_signed_in(connected.launch(ADA, changes=valid_changes)[0])


def test_invalid_signatures_are_rejected(connected):
    connected.launch(BEN)  # caches the keys
    connected.lms.requests.clear()
    client, query = connected.start_login(ADA)
    claims, header = connected.lms.build_claims(query), {"kid": "first"}
    valid_token = connected.lms.sign_claims(claims)
    encoded_header, payload, signature = valid_token.split(".")
    other_payload = connected.lms.sign_claims(claims | {"sub": TEACHER}).split(".")[1]
    malformed_headers = [[], 1, {"alg": ["RS256"]}, {"alg": "RS256", "kid": {}}, {"crit": 1}]
    for token in [
        *("", "a.b.c", "é", f"{encoded_header}.{payload}."),
        f"{encoded_header}.{other_payload}.{signature}",
        jwt.encode(claims, None, "none", header),
        jwt.encode(claims, jwt.Key.from_secret("k" * 32, "HS256"), "HS256", header),
        sign_token(claims, "first", "first", "RS512"),
        sign_token(claims, "other", "first"),
        *[sign_token(claims, "other", "other")] * 5,
        *(
            f"{base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip('=')}.e30.AA"
            for value in malformed_headers
        ),
    ]:
        response = client.client.post("/lti/launch", data={**query, "id_token": token})
        assert (response.status_code, is_signed_in(client)) == (400, False), token
    assert connected.lms.requests == ["send_key_set"]  # one refresh for five unknown key ids
    client.client.post("/lti/launch", data={**query, "id_token": valid_token})
    assert is_signed_in(client)


def test_launch_is_single_use_expires_and_needs_its_browser(connected):
    client, query = connected.start_login(ADA)
    form, other_client = connected.lms.build_launch(query), connected.create_anonymous_client()
    repost_page = other_client.client.post("/lti/launch", data=form)
    assert (
        other_client.client.post("/lti/launch", data=parse_fields(repost_page)).status_code == 400
    )
    assert not is_signed_in(other_client)
    assert client.client.post("/lti/launch", data=form).status_code == 303
    other_client.client.set_cookie(f"judge-lti-{query['state']}", "1")
    assert "already used" in other_client.client.post("/lti/launch", data=form).text
    client, query = connected.start_login(ADA)
    connected.clock.shift(601)
    assert (
        "expired" in client.client.post("/lti/launch", data=connected.lms.build_launch(query)).text
    )
    for state in ("", "1-2", "x-y-z", f"{10**30}-{10**30}-00"):
        form = {"state": state, "is_reposted": "1"}
        assert client.client.post("/lti/launch", data=form).status_code == 400


def test_concurrent_logins_in_one_browser_both_complete(connected):
    client, first_query = connected.start_login(ADA)
    _, second_query = connected.start_login(BEN, client=client)
    for query, name in ((first_query, "Ada Okafor"), (second_query, "Ben Müller")):
        client.client.post("/lti/launch", data=connected.lms.build_launch(query))
        assert name in client.get_text("/")


def test_platform_key_rotation_and_outage(connected):
    connected.lms.key_id = "other"
    assert is_signed_in(connected.launch(ADA)[0])
    connected.clock.shift(601)
    connected.lms.faults["send_key_set"] = [("", 503)]
    assert "503" in connected.launch(ADA)[1].text
    assert is_signed_in(connected.launch(ADA)[0])


def test_another_course_of_the_platform_has_no_access(connected):
    connected.lms.add_user("3", "Uri Vance", role="Instructor")
    for subject in (ADA, "3"):
        client, response = connected.launch(subject, changes={f"{CLAIM}context": {"id": "6"}})
        assert (response.status_code, is_signed_in(client)) == (403, False)
    del connected.lms.users["3"]
    connected.run_worker()
    assert "requested by Uri Vance" in connected.staff.get_text("/staff/lms")
    assert [user.name for user in connected.site.get_course().staff.values()] == ["Tess Imani"]


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (["membership#Learner", "institution/person#Instructor"], "learner"),
        (["membership#Instructor", "membership/Instructor#TeachingAssistant"], "grader"),
        (["membership#Learner", "membership#Instructor"], "instructor"),
        (["membership/Learner#NonCreditLearner"], "learner"),
        (["system/person#Administrator", "institution/person#Administrator"], None),
        (["membership#Mentor", "membership#ContentDeveloper"], None),
    ],
)
def test_only_context_roles_count(roles, expected):
    assert map_roles(ROLE + role for role in roles) == expected
