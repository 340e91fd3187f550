"""`judge grade`. Sandboxes start before the services are imported, so that the two overlap."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judge.cli.extras import require_extra
from judge.cli.gradebook_options import course_option, database_option, out_option, print_notes
from judge.cli.options import (
    CLUSTER_HELP,
    EXISTING_FILE,
    build_challenges_option,
    certificates_option,
    check_cluster_options,
    image_option,
    jobs_option,
    sandbox_option,
)
from judge.grading.grader import Grader
from judge.services.gradebooks import has_gradebook
from judge.spec.catalog import load_named_challenges

if TYPE_CHECKING:
    from judge.course.model import ClassGrades
    from judge.course.score_changes import ScoreChange
    from judge.services.grading import GradingBackend


@click.command("grade")
@click.argument("source", type=click.Path(path_type=Path), required=False)
@build_challenges_option(
    "A name or a directory; may be repeated.  [default: detected from the files]"
)
@click.option(
    "--roster",
    "roster_path",
    type=EXISTING_FILE,
    help="Your gradebook export, or a CSV or spreadsheet list.",
)
@click.option("--column", metavar="TITLE", help="The roster's column to fill in.")
@click.option(
    "--policy",
    "policy_path",
    type=EXISTING_FILE,
    help="Deadline, penalty and weights. Kept for later runs.",
)
@course_option
@click.option(
    "--assignment",
    "assignments",
    metavar="NAME",
    multiple=True,
    help="Which assignment of --course, or of an nbgrader course, to grade.",
)
@out_option
@database_option
@click.option("--pages", is_flag=True, help="Also write a feedback page for each learner.")
@click.option("--feedback-zip", is_flag=True, help="Also write feedback to upload to the LMS.")
@click.option(
    "--no-repair",
    "repair",
    is_flag=True,
    flag_value=False,
    default=True,
    help="Only score: do not search for faulty lines.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
)
@sandbox_option
@image_option
@jobs_option
@click.option("--cluster", metavar="ADDRESS", help=CLUSTER_HELP)
@certificates_option
def run_command(
    names: tuple[str, ...],
    course_path: Path | None,
    output_format: str,
    sandbox: str,
    image: str | None,
    jobs: int | None,
    cluster: str | None,
    certificates: Path | None,
    **options: Any,
) -> None:
    """Grade a class.

    SOURCE is a directory or zip of <learner>/<file> or <learner>.py, or a download from Canvas,
    Moodle, Blackboard, Brightspace, Gradescope or nbgrader. Without it, everyone in the
    gradebook is brought up to date. Only what has changed is run again.
    """
    if course_path and (names or options["policy_path"]):
        raise click.UsageError("With --course, course.yaml has the challenges and the policy.")
    if (
        course_path
        and output_format == "json"
        and not (options["source"] or options["assignments"])
    ):
        raise click.UsageError("With --course, --format json needs --assignment.")
    with _create_grader(sandbox, jobs, image, cluster, certificates) as grader:
        challenges = load_named_challenges(names)
        if options["source"] and not has_gradebook(options["output_directory"]):
            grader.warm_up(challenges[0] if challenges else None)

        from judge.reports.analysis import find_ungraded
        from judge.services.grade_class import GradeClassRequest, grade_class

        gc.freeze()  # no collection needs to traverse the imported modules
        request = GradeClassRequest(challenges, **options)
        listener = _TerminalListener(grader, output_format)
        if course_path:
            from judge.services.grade_course import grade_course

            graded_classes = grade_course(course_path, request, grader, listener)
        else:
            graded_classes = [grade_class(request, grader, listener)]
    sys.exit(3 if any(map(find_ungraded, graded_classes)) else 0)


class _TerminalListener:
    """Prints the grades to stdout, and notes and progress to stderr."""

    def __init__(self, grader: GradingBackend, output_format: str) -> None:
        self._grader = grader
        self._output_format = output_format
        self.includes_repairs = output_format == "json"

    def report_notes(self, *notes: str) -> None:
        print_notes(*notes)

    @contextmanager
    def track_progress(
        self, result_count: int, label: str = "Grading"
    ) -> Iterator[Callable[[], None]]:
        with click.progressbar(
            length=result_count,
            label=label,
            show_pos=True,
            file=sys.stderr,
            hidden=not sys.stderr.isatty(),
            update_min_steps=1 + result_count // 200,
        ) as progress_bar:
            yield lambda: progress_bar.update(1)

    def report_grades(self, class_grades: ClassGrades, score_changes: list[ScoreChange]) -> None:
        from judge.reports.class_summary import render_json, render_text

        if self._output_format == "json":
            click.echo(render_json(self._grader.backend_name, class_grades, score_changes))
        else:
            click.echo(render_text(class_grades, score_changes))


def _create_grader(
    sandbox: str,
    jobs: int | None,
    image: str | None,
    cluster: str | None,
    certificates: Path | None,
) -> AbstractContextManager[GradingBackend]:
    check_cluster_options(cluster, certificates, jobs, image)
    if cluster is None:
        return Grader(sandbox, jobs, image)
    with require_extra("cluster"):
        from judge.cluster.coordinator import ClusterGrader

    return ClusterGrader(cluster, certificates, sandbox, print_notes)
