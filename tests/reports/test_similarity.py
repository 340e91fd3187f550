import random

from judge.reports import similarity
from judge.reports.similarity import SimilarityIndex
from tests.reports.sample_class import CORRECT_SOURCE, ORIGINAL_SOURCE, RENAMED_SOURCE


def generate_source(seed, line_count=20):
    """Generate random code; the outputs for different seeds match only by chance."""
    choose = random.Random(seed).choice
    operands = ["a", "2", "len(a)", "a.sum()", "a[1:]", "abs(a)", "-a", "a.mean()", "max(a, 1)"]
    operators = ["+", "-", "*", "/", "**", "%", "<"]
    return "".join(
        "a = " + " ".join(f"{choose(operands)} {choose(operators)}" for _ in range(4)) + " a\n"
        for _ in range(line_count)
    )


def find_pair_indices(sources, provided_sources=()):
    return [
        (pair.first, pair.second)
        for pair in SimilarityIndex(sources, provided_sources).find_pairs()
    ]


def test_similarity_ignores_names_comments_and_whitespace():
    sources = [
        ORIGINAL_SOURCE,
        generate_source(1),
        generate_source(2) + RENAMED_SOURCE + generate_source(3),
        CORRECT_SOURCE,
    ]
    similarity_index = SimilarityIndex(sources, ())
    assert [
        (pair.first, pair.second, pair.similarity) for pair in similarity_index.find_pairs()
    ] == [(0, 2, 1)]
    assert similarity_index.find_shared_lines(2, 0) == set(range(24, 37))


def test_short_sources_are_not_flagged():
    short_source = (
        "import numpy as np\ndef summary(observed, predicted):\n    r = observed - predicted\n"
        '    return {"bias": np.mean(r), "mae": np.mean(np.abs(r)), "rms": np.sqrt(np.mean(r**2))}'
    )
    assert find_pair_indices([short_source, short_source, CORRECT_SOURCE, CORRECT_SOURCE]) == []


def test_provided_code_is_not_flagged():
    sources = [ORIGINAL_SOURCE + CORRECT_SOURCE, RENAMED_SOURCE + CORRECT_SOURCE]
    assert find_pair_indices(sources) == [(0, 1)]
    assert find_pair_indices(sources, [ORIGINAL_SOURCE]) == []


def test_common_code_is_ignored_and_a_duplicate_is_flagged():
    sources = [ORIGINAL_SOURCE + generate_source(seed, 4) for seed in [*range(12), 3]]
    assert find_pair_indices(sources) == [(3, 12)]


def test_sampled_fingerprints_detect_a_duplicate(monkeypatch):
    monkeypatch.setattr(similarity, "MAX_INDEXED", 10_000)
    assert find_pair_indices([generate_source(seed) for seed in [*range(200), 77]]) == [(77, 200)]


def test_invalid_python_is_compared_without_error():
    for invalid_source in (
        '"' * 50_001,
        "'''" + "a " * 50_000,
        " " * 100_000,
        '"\\' * 50_000,
        "\0é€",
    ):
        assert find_pair_indices([invalid_source, CORRECT_SOURCE]) == []
