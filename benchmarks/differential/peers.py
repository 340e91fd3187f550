"""Release and grade one assignment with Otter's or nbgrader's own commands."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.differential import sources
from benchmarks.measure import measure_command

_NBGRADER_SCORES = """
SELECT assignment.student_id, cell.name, grade.auto_score
FROM grade
JOIN base_cell AS cell ON cell.id = grade.cell_id
JOIN grade_cells ON grade_cells.id = cell.id
JOIN submitted_notebook AS notebook ON notebook.id = grade.notebook_id
JOIN submitted_assignment AS assignment ON assignment.id = notebook.assignment_id
WHERE cell.name LIKE 'test%'
"""


class Peer:
    def __init__(self, executable, directory, name, sections):
        self.executable, self.directory = Path(executable), directory
        self.name, self.sections = name, sections

    def run_command(self, *arguments):
        """Return the seconds that it took. The kernel is the one beside the executable."""
        path = f"{self.executable.parent}{os.pathsep}{os.environ['PATH']}"
        return measure_command(self.executable, *arguments, cwd=self.directory, PATH=path).seconds


class Otter(Peer):
    def write_source(self, directory, is_for_judge):
        """Otter 7 reads neither the older format nor aged outputs, so only the judge gets them."""
        cells = sources.build_otter_cells(
            self.sections, is_older=is_for_judge and "older" in self.name, is_aged=is_for_judge
        )
        sources.write_source(directory / self.name / f"{self.name}.ipynb", self.sections, cells)

    def release_notebook(self):
        self.write_source(self.directory, is_for_judge=False)
        master = f"{self.name}/{self.name}.ipynb"
        self.run_command("assign", master, "dist", "--no-run-tests", "--no-pdfs")
        return json.loads((self.directory / f"dist/student/{self.name}.ipynb").read_text())

    def grade_class(self, submissions_directory):
        """Return each learner's points by question, and the seconds that grading took."""
        autograder = next(self.directory.glob("dist/autograder/*.zip"))
        scores, seconds = {}, 0
        for notebook in sorted(submissions_directory.glob("*/*.ipynb")):
            seconds += self.run_command("run", "-a", autograder, "-o", self.directory, notebook)
            tests = json.loads((self.directory / "results.json").read_text())["tests"]
            scores[notebook.parent.name] = {
                test["name"]: test["score"] for test in tests if "score" in test
            }
        return scores, seconds


class Nbgrader(Peer):
    def write_source(self, directory, is_for_judge):
        schema_version = 1 if is_for_judge and "schema1" in self.name else 3
        cells = sources.build_nbgrader_cells(self.sections, schema_version)
        path = directory / "source" / self.name / f"{self.name}.ipynb"
        sources.write_source(path, self.sections, cells)

    def release_notebook(self):
        self.write_source(self.directory, is_for_judge=False)
        config = (
            "c.GenerateAssignment.create_assignment = True\nc.CourseDirectory.course_id = 'x'\n"
        )
        (self.directory / "nbgrader_config.py").write_text(config)
        templates = next(self.executable.parents[1].glob("**/user_guide/autotests.yml"))
        shutil.copyfile(templates, self.directory / "autotests.yml")
        self.run_command("generate_assignment", self.name)
        return json.loads((self.directory / f"release/{self.name}/{self.name}.ipynb").read_text())

    def grade_class(self, submissions_directory):
        for directory in submissions_directory.iterdir():
            shutil.copytree(directory, self.directory / "submitted" / directory.name / self.name)
        seconds, scores = self.run_command("autograde", self.name), {}
        with closing(sqlite3.connect(self.directory / "gradebook.db")) as connection:
            for learner, question, score in connection.execute(_NBGRADER_SCORES):
                scores.setdefault(learner, {})[question] = score or 0
        return scores, seconds
