"""Build notebooks for tests."""

import json
import textwrap


def build_cell(source, question="", *, cell_type="code", answer=False, metadata=None, **fields):
    metadata = metadata or ({"judge": {"question": question, "answer": answer}} if question else {})
    source = textwrap.dedent(source).strip("\n")
    return {"cell_type": cell_type, "source": source, "metadata": metadata, **fields}


def build_markdown(source, question="", **options):
    return build_cell(source, question, cell_type="markdown", **options)


def build_notebook(*cells):
    cells = [build_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})


def get_verdicts(result):
    return {case.name: case.verdict for case in result.cases}
