"""Usage: python -m benchmarks.differential [--peers DIRECTORY] [--learners N] [ASSIGNMENT...]

`pip install '.[differential]'` installs Otter and nbgrader. The exit status is 1 if any
question's points differ.
"""

import argparse
import math
import shutil
import tempfile
import time
import zipfile
from pathlib import Path

from benchmarks.differential import learners, sources
from benchmarks.differential.peers import Nbgrader, Otter
from benchmarks.measure import JUDGE_EXECUTABLE, measure_command
from judge.api import Judge, load_challenge

_PEERS = {"otter": Otter, "nbgrader": Nbgrader}
_SCORE_TOLERANCE = 1e-5  # Otter rounds a question's score to five decimal places


def parse_arguments():
    names = sorted(path.stem for path in sources.ASSIGNMENTS_DIRECTORY.glob("*.txt"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignments", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--peers", help="the directory of `otter` and `nbgrader` (default: PATH)")
    parser.add_argument("--learners", type=int, default=4, help="for each assignment")
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--keep", type=Path, help="a new directory that keeps the generated files")
    return parser.parse_args()


def write_variants(directory, name, class_cells, metadata):
    """Return other forms of learners' notebooks, which must earn what the originals earn."""
    paths = {}
    for learner in {"correct", "partly"} & class_cells.keys():
        for alter in (learners.strip_metadata, learners.copy_answers, learners.move_text):
            path = directory / f"{learner}-{alter.__name__}" / f"{name}.ipynb"
            sources.write_notebook(path, alter(class_cells[learner]), metadata)
            paths[learner, alter.__name__] = path
        paths[learner, "export"] = archive_path = directory / f"{learner}_2027_01_06T10_00_00.zip"
        with zipfile.ZipFile(archive_path, "w") as archive:  # as `grader.export()` writes it
            archive.write(directory.parent / "class" / learner / f"{name}.ipynb", f"{name}.ipynb")
            archive.writestr(f"{name}.pdf", b"%PDF-1.5")
            archive.writestr(".OTTER_LOG", b"\x80\x04N.")
            archive.writestr("__zip_filename__", archive_path.name)
    return paths


def list_differences(label, result, expected_scores):
    scores = {question.id: question.score for question in result.questions if not question.manual}
    return [
        f"{label}, {question}: the judge gives {scores.get(question)}, the peer "
        f"{expected_scores.get(question)}"
        for question in sorted(scores.keys() | expected_scores.keys())
        if not math.isclose(
            scores.get(question, -1), expected_scores.get(question, -2), abs_tol=_SCORE_TOLERANCE
        )
    ]


def compare_assignment(name, directory, arguments):
    """Print one row of the table, and return the differences."""
    peer_name = name.partition("_")[0]
    if not (executable := shutil.which(peer_name, path=arguments.peers)):
        raise SystemExit(f"{peer_name} was not found. Install '.[differential]', or pass --peers.")
    sections = sources.parse_sections((sources.ASSIGNMENTS_DIRECTORY / f"{name}.txt").read_text())
    peer = _PEERS[peer_name](Path(executable).absolute(), directory / "peer", name, sections)
    released = peer.release_notebook()
    class_cells = learners.build_class(released["cells"], sections, arguments.learners)
    paths = {learner: directory / "class" / learner / f"{name}.ipynb" for learner in class_cells}
    for learner, cells in class_cells.items():
        sources.write_notebook(paths[learner], cells, released["metadata"])
    expected, peer_seconds = peer.grade_class(directory / "class")

    peer.write_source(directory / "imported", is_for_judge=True)
    command = ("import", directory / "imported", "--out", directory / "challenge")
    measure_command(
        JUDGE_EXECUTABLE, *command, "--sandbox", arguments.sandbox, allowed_exit_codes=(0, 1)
    )
    start_time = time.perf_counter()
    challenge = load_challenge(next(directory.glob("challenge/**/challenge.yaml")).parent)
    variants = write_variants(directory / "variants", name, class_cells, released["metadata"])
    # The peers also grade one notebook at a time, and search for no faulty line.
    with Judge(arguments.sandbox, jobs=1, repair=False) as judge:
        results = {
            (learner, ""): judge.grade_file(challenge, path) for learner, path in paths.items()
        }
        judge_seconds = time.perf_counter() - start_time
        results |= {key: judge.grade_file(challenge, path) for key, path in variants.items()}
    differences = [
        difference
        for (learner, variant), result in results.items()
        for difference in list_differences(
            f"{name}, {learner} {variant}".strip(), result, expected[learner]
        )
    ]
    score_count = sum(len(expected[learner]) for learner, _ in results)
    rates = [60 * len(paths) / seconds for seconds in (peer_seconds, judge_seconds)]
    print(
        f"| {name} | {score_count} | {len(differences)} | {rates[0]:.1f} | {rates[1]:.1f} |",
        flush=True,
    )
    return differences


def main():
    arguments = parse_arguments()
    print("| Assignment | Scores | Different | Peer, notebooks/min | Judge, notebooks/min |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = (arguments.keep or Path(temporary_directory)).absolute()
        differences = [
            difference
            for name in arguments.assignments
            for difference in compare_assignment(name, root / name, arguments)
        ]
    raise SystemExit("\n".join(differences) or 0)


if __name__ == "__main__":
    main()
