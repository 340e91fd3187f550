"""The whole exchange with Open edX's LTI 1.3 classes (lti-consumer-xblock) as the platform."""

from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from flask import abort, request

from tests.lti.fake_platform import ADA, CLIENT_ID, DEPLOYMENT_ID, FakePlatform, get_private_key
from tests.web.term_site import CORRECT_CODE, submit_code


@pytest.fixture
def open_edx():
    import django
    from django.conf import settings

    if not settings.configured:
        apps = ["django.contrib.contenttypes", "django.contrib.auth"]
        settings.configure(PLATFORM_NAME="Open edX", INSTALLED_APPS=apps)
        django.setup()
    return OpenEdxPlatform()


class OpenEdxPlatform(FakePlatform):
    """Its messages, keys, tokens and validation are the library's. The routes are the fake's."""

    @cached_property
    def private_key_pem(self):
        return get_private_key("first").private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    def create_consumer(self):
        from lti_consumer.lti_1p3.consumer import LtiAdvantageConsumer

        launch_url = f"{self.tool_url}/lti/launch"
        consumer = LtiAdvantageConsumer(
            iss=self.url,
            lti_oidc_url=f"{self.tool_url}/lti/login",
            lti_launch_url=launch_url,
            client_id=CLIENT_ID,
            deployment_id=DEPLOYMENT_ID,
            rsa_key=self.private_key_pem,
            rsa_key_id="edx",
            redirect_uris=self.registration["redirect_uris"],
            tool_keyset_url=self.registration["jwks_uri"],
        )
        consumer.enable_deep_linking(launch_url, f"{self.url}/return")
        consumer.enable_ags(f"{self.url}/lineitems", self.build_line_item_url("edx"))
        consumer.enable_nrps(f"{self.url}/members")
        return consumer

    def build_login(self, subject, target):
        from lti_consumer.data import Lti1p3LaunchData

        message_type = "LtiDeepLinkingRequest" if target == "select" else "LtiResourceLinkRequest"
        launch_data = Lti1p3LaunchData(subject, "", "config", target, message_type=message_type)
        url = self.create_consumer().prepare_preflight_url(launch_data)
        return dict(parse_qsl(urlsplit(url).query))

    def build_launch(self, query):
        consumer, user = self.create_consumer(), self.users[query["login_hint"]]
        role = "student" if user["roles"] == ["Learner"] else "instructor"
        consumer.set_user_data(query["login_hint"], role, user["name"], user["email"])
        consumer.set_context_claim("course-v1:Example+A101+2027", context_title="Arithmetic")
        consumer.set_resource_link_claim("block-1")
        for item in self.content_items or ():
            consumer.set_dl_content_launch_parameters(item["url"], item["custom"])
        return consumer.generate_launch_request(query)

    def send_key_set(self):
        return self.create_consumer().get_public_keyset()

    def issue_token(self):
        return self.create_consumer().access_token(request.form)

    def require_scope(self, scope):
        if not self.create_consumer().check_token(request.authorization.token, [scope]):
            abort(401)

    def save_content_items(self):
        consumer = self.create_consumer()
        self.content_items = consumer.check_and_decode_deep_linking_token(request.form["JWT"])
        return ""

    def save_score(self, item):
        from lti_consumer.lti_1p3.extensions.rest_framework.serializers import LtiAgsScoreSerializer

        LtiAgsScoreSerializer(data=request.json).is_valid(raise_exception=True)
        return super().save_score(item)


def test_deep_link_launch_roster_and_grade(create_lti_site, open_edx):
    open_edx.product, open_edx.line_items = "openedx", {}
    site = create_lti_site(lms=open_edx)
    site.connect_course()
    (item,) = site.select_content("hw1")
    assert item["lineItem"]["scoreMaximum"] == 2
    submit_code(site.sign_in_member(ADA), "hw1", CORRECT_CODE)
    site.move_to("08 12:01")
    site.run_worker()
    assert open_edx.grades == {("edx", ADA): 1, ("edx", "12"): 0}
