"""Find pairs of programs with an unusual number of token n-grams in common.

Each token is encoded as one byte, ignoring comments, whitespace and user-defined names. The hash of
each NGRAM_LENGTH consecutive tokens is a fingerprint. Fingerprints that occur in provided code or
in many programs are dropped, so the time is linear in the class size, not quadratic.
"""

import builtins
import keyword
import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple
from zlib import crc32

NGRAM_LENGTH = 12
MIN_TOKENS = 80  # shorter programs are often identical by chance
MIN_SHARED_FINGERPRINTS = 40
MIN_SIMILARITY = 0.5  # fraction of the remaining fingerprints of the smaller program
MAX_INDEXED = 1_000_000  # above this many fingerprints, a uniform sample is indexed

_TOKEN = re.compile(
    r"""\s*+(?:
        \#.* | \"\"\"[\s\S]*?(?:\"\"\"|\Z) | '''[\s\S]*?(?:'''|\Z)
        | import\b.* | from[ ][\w.]+[ ]import\b.*
        | ( \.?\w+ | "(?:\\.|[^"\\\n])*+"? | '(?:\\.|[^'\\\n])*+'? | \S ) | \Z
    )""",
    re.VERBOSE,
)
_RESERVED_NAMES = {*keyword.kwlist, *vars(builtins)}


class SimilarPair(NamedTuple):
    similarity: float
    shared_count: int
    first: int  # indices into the sources
    second: int


class _TokenCodes(dict[str, int]):
    def __missing__(self, token: str) -> int:
        if token.lstrip(".")[:1].isdigit():
            code = 0
        elif token[0] in "\"'":
            code = 1
        elif token.isidentifier() and token not in _RESERVED_NAMES:
            code = 2
        elif len(token) == 1 and token.isascii():
            code = ord(token)
        else:
            code = 128 + crc32(token.encode()) % 128
        self[token] = code
        return code


class SimilarityIndex:
    def __init__(self, sources: Sequence[str], provided_sources: Iterable[str]) -> None:
        """`provided_sources` is code to ignore: the starter, the lesson and the reference."""
        self._codes = _TokenCodes()
        self._sources = sources
        self._streams = [self._tokenize_source(source) for source in sources]
        self._provided_fingerprints = {
            fingerprint
            for source in provided_sources
            for fingerprint in _compute_fingerprints(self._tokenize_source(source))
        }
        self._max_frequency = min(20, max(3, round(math.sqrt(len(sources)))))
        self._stream_counts = Counter(self._streams)
        self._sampling_interval = 1 + sum(map(len, self._stream_counts)) // MAX_INDEXED
        self._frequencies: Counter[int] = Counter()

    def find_pairs(self) -> list[SimilarPair]:
        """Return the pairs, most similar first."""
        rare_fingerprints = self._find_rare_fingerprints()
        inverted_index: dict[int, list[int]] = defaultdict(list)
        pairs = []
        for second, fingerprints in rare_fingerprints.items():
            overlaps = Counter(chain.from_iterable(map(inverted_index.__getitem__, fingerprints)))
            for first, count in overlaps.items():
                shared_count = count * self._sampling_interval
                if shared_count >= MIN_SHARED_FINGERPRINTS and count > 4:
                    similarity = count / min(len(fingerprints), len(rare_fingerprints[first]))
                    if similarity >= MIN_SIMILARITY:
                        pairs.append(SimilarPair(similarity, shared_count, first, second))
            for fingerprint in fingerprints:
                inverted_index[fingerprint].append(second)
        return sorted(
            pairs, key=lambda pair: (-pair.similarity * pair.shared_count, pair.first, pair.second)
        )

    def find_shared_lines(self, source_index: int, other_index: int) -> set[int]:
        """Return the 1-based lines of one source that share rare fingerprints with the other."""
        other_fingerprints = (
            set(_compute_fingerprints(self._streams[other_index])) - self._provided_fingerprints
        )
        token_lines = list(_list_token_lines(self._sources[source_index]))
        line_numbers = set()
        for index, fingerprint in enumerate(_compute_fingerprints(self._streams[source_index])):
            if (
                fingerprint in other_fingerprints
                and self._frequencies[fingerprint] <= self._max_frequency
            ):
                line_numbers.update(token_lines[index : index + NGRAM_LENGTH])
        return line_numbers

    def _find_rare_fingerprints(self) -> dict[int, list[int]]:
        """Map source index to rare fingerprints, for sources with enough to form a pair."""
        candidate_streams = {
            stream
            for stream, stream_count in self._stream_counts.items()
            if len(stream) >= MIN_TOKENS and stream_count <= self._max_frequency
        }
        if not candidate_streams:
            return {}
        frequencies, samples = self._frequencies, {}
        for stream, stream_count in self._stream_counts.items():
            distinct_fingerprints = set(_compute_fingerprints(stream)) - self._provided_fingerprints
            sample = array(
                "I",
                [
                    fingerprint
                    for fingerprint in distinct_fingerprints
                    if fingerprint % self._sampling_interval == 0
                ],
            )
            frequencies.update(sample * min(stream_count, self._max_frequency + 1))
            if stream in candidate_streams:
                samples[stream] = sample
        rare_fingerprints = {}
        for index, stream in enumerate(self._streams):
            remaining = [
                fingerprint
                for fingerprint in samples.get(stream, ())
                if frequencies[fingerprint] <= self._max_frequency
            ]
            if len(remaining) * self._sampling_interval >= MIN_SHARED_FINGERPRINTS:
                rare_fingerprints[index] = remaining
        return rare_fingerprints

    def _tokenize_source(self, source: str) -> bytes:
        return bytes(map(self._codes.__getitem__, filter(None, _TOKEN.findall(source))))


def _compute_fingerprints(stream: bytes) -> list[int]:
    return [
        crc32(stream[index : index + NGRAM_LENGTH])
        for index in range(len(stream) - NGRAM_LENGTH + 1)
    ]


def _list_token_lines(source: str) -> Iterator[int]:
    line, offset = 1, 0
    for match in _TOKEN.finditer(source):
        if match[1]:
            line += source.count("\n", offset, match.start(1))
            offset = match.start(1)
            yield line
