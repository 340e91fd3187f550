"""Sign-in through an OpenID Connect provider. Without one, these routes return 404."""

from typing import TYPE_CHECKING

from flask import Blueprint, abort, current_app, redirect, url_for
from flask.typing import ResponseReturnValue

from judge.services.identity_matching import find_accounts
from judge.web.site import site
from judge.web.views.authentication import start_session

if TYPE_CHECKING:  # a site without a provider does not import Authlib
    from judge.web.oidc_client import OidcClient

blueprint = Blueprint("oidc", __name__, url_prefix="/oidc")


@blueprint.get("/start")
def start_sign_in() -> ResponseReturnValue:
    return _get_client().redirect_to_provider(site.origin + url_for(".finish_sign_in"))


@blueprint.get("/callback")
def finish_sign_in() -> ResponseReturnValue:
    client = _get_client()
    identity, claim_name = client.fetch_identity(), client.settings.claim_name
    is_id_claim = claim_name not in (None, "email")
    accounts = find_accounts(site.get_course(), identity, is_id_claim)
    label = identity.identifier or identity.verified_address
    if not accounts and not identity.identifier:
        missing = f"no claim {claim_name}" if is_id_claim else "no verified email address"
        abort(403, f"The identity provider sent {missing}. Use your personal link instead.")
    if len(accounts) != 1:
        problem = "matches several people in" if accounts else "is not on the roster of"
        abort(403, f"{label} {problem} this course. Ask your instructor to check the roster.")
    start_session(accounts[0], is_permanent=False)
    return redirect(url_for("authentication.show_home"), 303)


def _get_client() -> "OidcClient":
    client: OidcClient = current_app.extensions.get("oidc") or abort(404)
    return client
