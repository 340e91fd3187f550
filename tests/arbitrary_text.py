"""Seeded arbitrary text, submissions that emit it, and the check that an output escapes it."""

import json
import random
import re

FRAGMENTS = [
    *map(chr, [*range(0x20), *range(0x7F, 0xA1)]),
    *"\u2028\u2029\u202e\u2066\ufeff\ufffe\uffff\U0010ffff\U0001f600\u0301李é\"'\\,;%&<>{}`",
    *("\x1b[2J", "\x1b]0;title\x07", "\r\n", "=1+1", "]]>", "<!--panels-->", "{{ 1 }}", "%s"),
    "</script><injected>",
]
SURROGATES = ["\ud800", "\udbff", "\udc00", "\udcff", "\udc00\ud800"]
UNESCAPED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

SPEC = """
format: 1
file: double.py
function: double
cases:
  - {name: three, args: [3], points: 6}
  - {name: drawn, hidden: true, points: 4,
     generate: {count: 2, args: [{integers: [1, 9], shape: []}]}}
"""
CORRECT = "def double(x): return 2 * x\n"
# Each takes the text as the variable `text`. All of them fail.
EMITTERS = [
    "def double(x): raise ValueError(text)",
    "raise ValueError(text)",
    "def double(x): return text",
    "def double(x): return {text: [text, text.encode('utf-8', 'surrogatepass'), {text}]}",
    "def double(x): print(text)",
    "import os\ndef double(x): os.write(1, text.encode('utf-8', 'surrogatepass'))",
    "def double(x): raise SystemExit(text)",
    "def double(x): raise KeyError(1) from OSError(text)",
    "def double(x): return getattr(x, text)",
    "def double(x): return __import__(text)",
    "def double(x): exec(compile('1 / 0', text.replace('\\0', ''), 'exec'))",
    "class C:\n    def __repr__(self): return text\ndef double(x): return C()",
    "class C(Exception): pass\nC.__qualname__ = C.__module__ = text\ndef double(x): raise C",
    "class C: pass\ndef double(x):\n    c = C()\n    vars(c)[text] = text\n    return c",
    "import numpy\ndef double(x): return numpy.array([text])",
    "globals()['doubl' + text[:1]] = lambda x: 0",
    "def double(x): return [text * 1000, 10**5000]",
]


def generate_texts(count, seed, surrogates=SURROGATES, exclude=""):
    """Every text has an ESC and, if any is given, one of `surrogates`."""
    rng = random.Random(seed)
    for _ in range(count):
        parts = [*rng.choices(FRAGMENTS, k=8), chr(rng.randrange(0xD800)), "\x1b"]
        parts += rng.sample(surrogates, min(1, len(surrogates)))
        rng.shuffle(parts)
        yield "".join(character for character in "".join(parts) if character not in exclude)


def generate_submissions(seed):
    """Pairs of a file name and its content."""
    for emitter, text in zip(EMITTERS, generate_texts(len(EMITTERS), seed), strict=True):
        yield "double.py", f"text = {text!a}\n{emitter}\n".encode()
    for text in generate_texts(2, seed):
        source = f"def double(x): return '''{text}'''"
        yield "double.py", source.encode("utf-8", "surrogatepass")
        cell = {"cell_type": "code", "source": source}
        yield "double.ipynb", json.dumps({"cells": [cell], "nbformat": 4}).encode()


def assert_escaped(output, label, is_html=False):
    text = output.decode() if isinstance(output, bytes) else output
    match = UNESCAPED.search(text)
    assert not match, f"{label}: {text[max(0, match.start() - 80) : match.end() + 20]!r}"
    assert not (is_html and "<injected>" in text), label
