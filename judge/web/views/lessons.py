"""Views for lesson pages, quiz questions and worked examples."""

import base64
import mimetypes
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.lessons.lesson import PLOT_PREFIX, Section, find_image_files
from judge.lessons.model import Plot, QuizQuestion
from judge.lessons.plots import render_plot
from judge.lessons.worked_example import WorkedExample, build_worked_example
from judge.services.fair_queue import JobFuture
from judge.spec.model import Challenge
from judge.web import responses
from judge.web.background_runs import Fragment
from judge.web.guards import enforce_rate_limit
from judge.web.lesson_pages import get_lesson_pages
from judge.web.site import assignment, background_runs, get_challenge, site

blueprint = Blueprint("lessons", __name__)

MAX_INPUT_LENGTH = 10_000  # characters, summed over a worked example's fields
SHARED_JOB_TIMEOUT_SECONDS = 30
IMAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    ),
    "Cache-Control": "private, max-age=300",
}

T = TypeVar("T")


@blueprint.get("/c/<name>")
def resume_challenge(name: str) -> ResponseReturnValue:
    """Redirect to the first unvisited lesson page or, if there is a draft, to the editor."""
    page_count = len(get_lesson_pages(get_challenge(name)).pages)
    visited_pages = assignment.progress.get_read_sections(g.account)[name]
    unvisited_pages = set(range(1, page_count + 1)) - visited_pages
    if unvisited_pages and name not in assignment.progress.get_drafted_challenges(g.account):
        return redirect(url_for(".show_lesson_page", name=name, page_number=min(unvisited_pages)))
    return redirect(url_for("submissions.show_editor", name=name))


@blueprint.get("/c/<name>/lesson/<int:page_number>")
def show_lesson_page(name: str, page_number: int) -> str:
    challenge = get_challenge(name)
    lesson_pages = get_lesson_pages(challenge)
    current_page = _get_page(challenge, page_number)
    visited_pages = assignment.progress.get_read_sections(g.account)[name]
    if page_number not in visited_pages:
        assignment.progress.mark_read(g.account, name, page_number)
    _start_example_job(challenge, None)  # prefetch, ahead of the slower plots
    for plot in lesson_pages.lesson.plots:
        _start_plot_job(challenge, plot, None)  # prefetch for the later pages
    return render_template(
        "lesson.html",
        challenge=challenge,
        titles=[
            page.title if isinstance(page, Section) else "A question" for page in lesson_pages.pages
        ],
        page_number=page_number,
        visited_pages=visited_pages,
        section=current_page if isinstance(current_page, Section) else None,
        question=current_page if isinstance(current_page, QuizQuestion) else None,
    )


@blueprint.post("/c/<name>/lesson/<int:page_number>")
def check_quiz_choice(name: str, page_number: int) -> Response:
    page = _get_page(get_challenge(name), page_number)
    choice_index = request.form.get("choice", -1, int)
    if not isinstance(page, QuizQuestion) or not 0 <= choice_index < len(page.answers):
        abort(404)
    return responses.render_fragment("quiz_feedback", choice=page.answers[choice_index])


@blueprint.get("/c/<name>/steps")
def show_worked_example(name: str) -> str:
    challenge = get_challenge(name)
    worked_example = _get_requested_example(challenge)
    build_image_url = partial(url_for, ".send_image", name=name, example=worked_example.example)
    plots = [
        (plot, build_image_url(image_path=PLOT_PREFIX + plot.name))
        for plot in _get_example_plots(challenge)
    ]
    return render_template(
        "worked_example.html", challenge=challenge, worked_example=worked_example, plots=plots
    )


@blueprint.post("/c/<name>/steps")
def run_worked_example(name: str) -> Response:
    """Compute the worked example on the input values from the form."""
    challenge, grader = get_challenge(name), site.grader
    enforce_rate_limit("worked examples")
    base_example = _get_requested_example(challenge)
    inputs = {
        field.name: request.form.get(f"field:{field.name}", "") for field in base_example.fields
    }
    if not inputs:
        abort(400, "This challenge's worked example does not accept custom inputs.")
    if sum(map(len, inputs.values())) > MAX_INPUT_LENGTH:
        abort(413, f"Enter at most {MAX_INPUT_LENGTH:,} characters in total.")

    def build_fragment() -> Fragment:
        worked_example = build_worked_example(challenge, grader, base_example.example, inputs)
        plots = []
        for plot in _get_example_plots(challenge):
            png = render_plot(challenge, grader, plot.name, "png", worked_example)
            plots.append((plot, f"data:image/png;base64,{base64.b64encode(png).decode()}"))
        return Fragment("worked_example", {"worked_example": worked_example, "plots": plots})

    return responses.render_run(
        background_runs.start_run(g.account, build_fragment, challenge.digest)
    )


@blueprint.get("/c/<name>/pictures/<path:image_path>")
def send_image(name: str, image_path: str) -> Response:
    challenge = get_challenge(name)
    plots = get_lesson_pages(challenge).lesson.plots
    if plot := next((plot for plot in plots if image_path == PLOT_PREFIX + plot.name), None):
        worked_example = _get_requested_example(challenge) if "example" in request.args else None
        content = _wait_for_result(_start_plot_job(challenge, plot, worked_example))
        mimetype = "image/svg+xml"
    elif image_path in find_image_files(challenge):  # the directory also contains the reference
        content = challenge.files[image_path]
        mimetype = mimetypes.guess_type(image_path)[0] or "image/webp"
    else:
        abort(404)
    return Response(content, mimetype=mimetype, headers=IMAGE_HEADERS)


def _get_page(challenge: Challenge, page_number: int) -> Section | QuizQuestion:
    pages = get_lesson_pages(challenge).pages
    return pages[page_number - 1] if 1 <= page_number <= len(pages) else abort(404)


def _get_example_plots(challenge: Challenge) -> list[Plot]:
    """Return the plots that take their data from the worked example."""
    plots = get_lesson_pages(challenge).lesson.plots
    return [plot for plot in plots if not plot.data] if find_spec("matplotlib") else []


def _get_requested_example(challenge: Challenge) -> WorkedExample:
    example_name = request.values.get("example")
    default_example = _load_example(challenge, None)
    if not example_name or example_name == default_example.example:
        return default_example
    if example_name not in default_example.examples:
        abort(404)
    return _load_example(challenge, example_name)


def _load_example(challenge: Challenge, example_name: str | None) -> WorkedExample:
    return _wait_for_result(_start_example_job(challenge, example_name))


def _start_example_job(challenge: Challenge, example_name: str | None) -> JobFuture[WorkedExample]:
    task = partial(build_worked_example, challenge, site.grader, example_name)
    return _start_shared_job(challenge, ("example", example_name), task)


def _start_plot_job(
    challenge: Challenge, plot: Plot, worked_example: WorkedExample | None
) -> JobFuture[bytes]:
    key = ("plot", plot.name, worked_example and worked_example.example)
    task = partial(render_plot, challenge, site.grader, plot.name, "svg", worked_example)
    return _start_shared_job(challenge, key, task)


def _start_shared_job(
    challenge: Challenge, key: tuple[object, ...], task: Callable[[], T]
) -> JobFuture[T]:
    """Run `task` once per challenge version and `key`, and share its result between users."""
    return background_runs.get_or_start_job((challenge.digest, *key), ("lessons",), task)


def _wait_for_result(job: JobFuture[T]) -> T:
    if not background_runs.wait_for_job(job, SHARED_JOB_TIMEOUT_SECONDS):
        abort(503, "The judge is very busy. Reload this page in a moment.")
    return job.result()
