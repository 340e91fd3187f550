"""The health endpoint. It needs no session, and answers even if the database does not."""

from flask import Blueprint, current_app, jsonify
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue

from judge.services.health import HealthMonitor

blueprint = Blueprint("health", __name__)


@blueprint.record_once
def create_monitor(state: BlueprintSetupState) -> None:
    site = state.app.extensions["site"]
    state.app.extensions["health"] = HealthMonitor(site.database, site.grader)


@blueprint.get("/health")
def show_health() -> ResponseReturnValue:
    status = current_app.extensions["health"].get_status()
    return jsonify(status), 200 if all(status.values()) else 503
