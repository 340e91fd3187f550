"""A small challenge with a lesson."""

SPEC = """
    format: 1
    file: total.py
    function: total
    arguments: {lengths: array, times: any}
    cases:
      - {name: first, args: [[1, 2], 3]}
      - {name: second, args: [[0.5], 1]}
      - {name: secret, args: [[987654], 1], hidden: true}
"""
FILES = {
    "reference.py": "def total(lengths, times):\n    return lengths.sum() * times\n",
    "lesson.md": "# Totals\n\nAdd them.\n\n![The lengths](plot:scaled)\n",
    "steps.py": """
        def steps(lengths, times):
            scaled = lengths * times
            return {"scaled": scaled, "total": scaled.sum(), "unshown": "private-note"}
    """,
    "teaching.yaml": """\
        values:
          lengths: {label: Length, unit: m}
          total: {label: Total, unit: m}
        steps:
          - say: Scale and add.
            show: [lengths, scaled, total]
        plots:
          - name: scaled
            caption: Scaled lengths.
            panels:
              - {points: [lengths, scaled]}
    """,
}


def make_lesson_challenge(make_challenge, file="lesson.md", old="", new=""):
    """Build the challenge with `old` replaced by `new` in `file`."""
    assert old in FILES[file]
    return make_challenge(SPEC, **FILES | {file: FILES[file].replace(old, new)})
