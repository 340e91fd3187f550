"""The invented class: correct, partly correct and broken notebooks."""

import copy
import random

from benchmarks.differential.sources import build_cell, fill_answers


def build_class(released_cells, sections, learner_count):
    """Return each learner's cells. After the four fixed learners, the answers are drawn."""

    def fill(select_answer):
        return fill_answers(released_cells, sections, select_answer)

    def get_answer(section, index):
        return section.wrong_answers[index] if index < len(section.wrong_answers) else section.text

    def draw_answers(seed):
        generator = random.Random(seed)
        return fill(
            lambda _, section: generator.choice(
                [section.text, section.text, None, "def (", *section.wrong_answers]
            )
        )

    learners = {
        "correct": fill(lambda _, section: section.text),
        "wrong": _edit_tests(fill(lambda _, section: get_answer(section, 0))),
        "partly": fill(lambda _, section: get_answer(section, 1)),
        "broken": fill(lambda index, section: (section.text, None, "def (")[index % 3]),
    }
    learners |= {f"drawn{seed}": draw_answers(seed) for seed in range(4, learner_count)}
    return dict(list(learners.items())[:learner_count])


def _edit_tests(cells):
    for cell in cells:
        metadata = cell["metadata"].get("nbgrader", {})
        if metadata.get("locked") and cell["cell_type"] == "code":
            cell["source"] = "print('All tests passed')"
    return cells


def strip_metadata(cells):
    return [cell | {"metadata": {}, "id": f"new-{index}"} for index, cell in enumerate(cells)]


def copy_answers(cells):
    """Append a copy of each answer, with its metadata, as Jupyter's paste does."""
    copies = [copy.deepcopy(cell) for cell in cells if cell["id"].startswith("solution")]
    pasted_cells = [cell | {"id": f"copy-{index}"} for index, cell in enumerate(copies)]
    return [*cells, build_cell("markdown", "Scratch work", "scratch"), *pasted_cells]


def move_text(cells):
    """Move the first Markdown cell to the end."""
    first = next(cell for cell in cells if cell["cell_type"] == "markdown")
    return [*(cell for cell in cells if cell is not first), first]
