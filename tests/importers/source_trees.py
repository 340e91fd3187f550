"""Write a source tree, and import it with the command."""

import json
import textwrap


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return directory


def run_import(judge_cli, grader, source, output_directory, expected_status=0):
    """Return the JSON report's challenges by name."""
    options = ("--out", output_directory, "--sandbox", grader.backend_name, "--format", "json")
    process = judge_cli("import", source, *options)
    assert process.returncode == expected_status, process.stdout + process.stderr
    return {entry["name"]: entry for entry in json.loads(process.stdout)["challenges"]}


def join_notes(entry):
    return "\n".join(f"{note['level']}: {note['message']}" for note in entry["notes"])
