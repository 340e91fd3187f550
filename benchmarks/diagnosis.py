"""Measure how often wrong solutions are diagnosed correctly and incorrectly.

    python benchmarks/diagnosis.py [--built-in] [--visible] [--list]

The solutions and their labels, both model-written, are in tests/feedback/wrong_solutions.yaml.
"""

from collections import Counter
from pathlib import Path

import click
import yaml
from msgspec.structs import replace

from judge.grading.grader import Grader
from judge.spec.catalog import find_challenge
from judge.submission.program import Submission

SOLUTIONS = Path(__file__).parents[1] / "tests" / "feedback" / "wrong_solutions.yaml"


def remove_authored_mistakes(challenge):
    files = {name: data for name, data in challenge.files.items() if "mistakes/" not in name}
    return replace(challenge, files=files, digest=challenge.digest + "-bare")


def grade_wrong_solutions(grader, built_in=False, visible=False, challenge_names=None):
    """Yield each wrong solution's challenge name, YAML entry and result."""
    for name, group in yaml.safe_load(SOLUTIONS.read_bytes()).items():
        challenge = (
            remove_authored_mistakes(find_challenge(name)) if built_in else find_challenge(name)
        )
        for entry in (
            group["variants"] if challenge_names is None or name in challenge_names else ()
        ):
            source = group["correct_source"]
            for old_text, new_text in entry["edit"].items():
                assert old_text in source, (name, old_text)
                source = source.replace(old_text, new_text)
            submission = Submission("learner", {challenge.spec.file: source.encode()})
            yield name, entry, grader.grade_submission(challenge, submission, visible)


def classify_diagnoses(entry, result):
    """A solution is correctly diagnosed only if every diagnosis is among its labels."""
    if result.status == "passed":
        return "undetected"
    diagnosis_ids = {diagnosis.id for diagnosis in result.diagnoses}
    if not diagnosis_ids:
        return "undiagnosed"
    return (
        "correctly diagnosed"
        if diagnosis_ids <= set(entry.get("expected_ids", ()))
        else "misdiagnosed"
    )


@click.command()
@click.option("--built-in", is_flag=True, help="Leave out the challenges' mistakes/.")
@click.option("--visible", is_flag=True, help="Use the visible cases only, as a handout does.")
@click.option("--list", "list_solutions", is_flag=True, help="Show each solution's diagnoses.")
def main(built_in, visible, list_solutions):
    counts_by_category = {"mistakes": Counter(), "unrelated": Counter()}
    with Grader() as grader:
        for name, entry, result in grade_wrong_solutions(grader, built_in, visible):
            classification = classify_diagnoses(entry, result)
            counts_by_category["unrelated" if "unrelated" in entry else "mistakes"][
                classification
            ] += 1
            if list_solutions:
                diagnosis_ids = ", ".join(diagnosis.id for diagnosis in result.diagnoses)
                description = entry.get("mistake", "unrelated")
                print(f"{classification:19} {name}: {description} [{diagnosis_ids}]")
    for category, counts in counts_by_category.items():
        summaries = (
            f"{count} {classification} ({count / counts.total():.0%})"
            for classification, count in counts.most_common()
        )
        print(f"{counts.total()} {category}: {', '.join(summaries)}")


if __name__ == "__main__":
    main()
