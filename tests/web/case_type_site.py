"""A course with a challenge of each case type. The learners are invented."""

import json

from tests.web.samples import CHALLENGE_NAME

COURSE_YAML = f"""
format: 1
title: Model checking
timezone: UTC
roster: roster.csv
slip_days: 2
staff: {{gita: {{name: Gita Rao, role: grader}}}}
assignments:
  hw1: {{challenges: [{CHALLENGE_NAME}, total, lab], release: immediately}}
  exam: {{challenges: [total], deadline: 2999-01-01 12:00, duration: 60 minutes}}
"""
ROSTER_CSV = """ID,Name,Email,Section,Group
ada,Ada Okafor,ada@example.edu,Lab 10,Red
ben,Ben Müller,ben@example.edu,Lab 2,Blue
cy,Cy Rao,cy@example.edu,Lab 2,Red
dee,Dee Park,dee@example.edu,Lab 10,Blue
"""
TOTAL_YAML = """
format: 1
title: Add the numbers
file: total.py
cases:
  - {name: two numbers, stdin: "3 4\\n", argv: [--label, my sum]}
  - {name: secret, stdin: "90210 1\\n", hidden: true}
"""
TOTAL_CODE = "import sys\nprint(sum(map(int, input().split())), sys.argv[1:])\n"
LAB_YAML = """
format: 1
title: Scale the readings
file: lab.ipynb
seed: invented
data: [data/readings.txt, {path: data/secret.txt, hidden: true}]
parameters: {factor: {integers: [1000, 9999]}}
questions:
  q1: {title: Read them}
  q2: {title: Scale them}
  q3: {title: Explain, manual: true}
cases:
  - {name: the total, question: q1, variable: total}
  - {name: the scaled total, question: q2, variable: scaled}
  - {name: the half, question: q2, expression: scaled / 2, hidden: true}
"""
READ_CODE = "total = sum(map(int, open('data/readings.txt')))\nprint('total is', total)"


def build_lab(read_code=READ_CODE, scale_code="scaled = total * factor", answer="", outputs=()):
    def build_cell(cell_type, source, **fields):
        return {"cell_type": cell_type, "source": source, "metadata": {}, **fields}

    cells = [
        build_cell("markdown", "# Readings\nThe mean is $\\frac{1}{n}\\sum_i x_i$."),
        build_cell("code", "factor = 1", outputs=[]),
        build_cell("markdown", "## Read them"),
        build_cell("code", f"# question: q1\n{read_code}", outputs=list(outputs)),
        build_cell("code", f"# question: q2\n{scale_code}", outputs=[]),
        build_cell("markdown", f"<!-- answer: q3 -->\n{answer}"),
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def write_course(directory):
    files = {
        "course.yaml": COURSE_YAML,
        "roster.csv": ROSTER_CSV,
        "total/challenge.yaml": TOTAL_YAML,
        "total/reference.py": TOTAL_CODE,
        "total/lesson.md": "## The task\n\nPrint the sum of the input, then the arguments.\n",
        "lab/challenge.yaml": LAB_YAML,
        "lab/reference.ipynb": build_lab(),
        "lab/starter.ipynb": build_lab("total = ...", "scaled = ..."),
        "lab/lesson.md": "## The task\n\nMultiply the total by {{factor}}.\n",
        "lab/data/readings.txt": "1\n2\n",
        "lab/data/secret.txt": "90210\n",
    }
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text, "utf-8")
    return directory / "course.yaml"
