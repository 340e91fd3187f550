"""The deep linking response, which adds assignments to the platform's course."""

import math
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

from msgspec import Struct

from judge.lms.lti import model
from judge.lms.lti.launch import DeepLinkingSettings
from judge.lms.lti.model import CORE_CLAIM, DEEP_LINKING_CLAIM, Platform

LINK_TYPE = "ltiResourceLink"


class DeepLinkingRequest(Struct, frozen=True):
    """What the response needs of the launch."""

    context_id: int
    settings: DeepLinkingSettings


class AssignmentLink(NamedTuple):
    name: str
    title: str
    max_points: float
    opens: datetime | None
    deadline: datetime | None


def build_response_claims(
    platform: Platform,
    deployment_id: str,
    settings: DeepLinkingSettings,
    links: Iterable[AssignmentLink],
    launch_url: str,
) -> dict[str, Any]:
    claims: dict[str, Any] = {
        "iss": platform.client_id,
        "aud": platform.issuer,
        "nonce": secrets.token_hex(16),
        f"{CORE_CLAIM}message_type": "LtiDeepLinkingResponse",
        f"{CORE_CLAIM}version": model.LTI_VERSION,
        f"{CORE_CLAIM}deployment_id": deployment_id,
        f"{DEEP_LINKING_CLAIM}content_items": [
            _build_content_item(link, launch_url, platform.product == "moodle") for link in links
        ],
    }
    if settings.data is not None:
        claims[f"{DEEP_LINKING_CLAIM}data"] = settings.data
    return claims


def _build_content_item(link: AssignmentLink, launch_url: str, is_moodle: bool) -> dict[str, Any]:
    parameters = {model.ASSIGNMENT_PARAMETER: link.name}
    item: dict[str, Any] = {"type": LINK_TYPE, "title": link.title, "custom": parameters}
    if not is_moodle:  # given a URL, Moodle unbinds the activity from the tool and matches by URL
        item["url"] = f"{launch_url}?{urlencode(parameters)}"
    if link.max_points > 0:
        item["lineItem"] = {
            "label": link.title,
            # Moodle's form takes a whole number. It rescales each score to that maximum.
            "scoreMaximum": math.ceil(round(link.max_points, 6)) if is_moodle else link.max_points,
            "resourceId": link.name,
            "tag": f"{model.ASSIGNMENT_TAG_PREFIX}{link.name}",
        }
    if link.opens:
        item["available"] = {"startDateTime": link.opens.isoformat()}
    if link.deadline:
        item["submission"] = {"endDateTime": link.deadline.isoformat()}
    return item
