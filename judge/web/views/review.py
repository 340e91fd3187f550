"""A learner's grade by question, with the graders' comments and regrade requests."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.errors import InputError
from judge.services.regrade_requests import GradeReview
from judge.web.grading_forms import get_text
from judge.web.site import get_challenge

blueprint = Blueprint("review", __name__)


@blueprint.route("/c/<name>/review", methods=["GET", "POST"])
def show_review(name: str) -> ResponseReturnValue:
    challenge, refusal = get_challenge(name), ""
    review = GradeReview(g.assignment, g.account.id, challenge)
    if request.method == "POST":
        try:
            review.add_request(request.form["question"], get_text("text"))
        except InputError as error:
            refusal = str(error)
        else:
            flash("Your regrade request was sent.")
            return redirect(url_for(".show_review", name=name), 303)
    page = render_template(
        "review.html",
        challenge=challenge,
        review=review,
        questions=list(review.list_questions()),
        refusal=refusal,
    )
    return page, 400 if refusal else 200
