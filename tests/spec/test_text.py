import pytest

from judge.text import decode_text, escape_control_characters

SAMPLES = ["", "x = 1\n", "é", "t = '°C'\n", "ÅÄÖ,1", "“a” – 1\n", "x = 1\n" * 3000 + "# é\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decoding_is_independent_of_encoding(encoding):
    for text in SAMPLES:
        assert decode_text(text.replace("\n", "\r\n").encode(encoding)) == text


def test_incorrect_coding_comment_is_ignored():
    assert decode_text("# coding: latin-1\n# θ".encode()).endswith("θ")


def test_arbitrary_bytes_are_decoded():
    assert decode_text(b"\x81\x8d\r") == "\x81\x8d\n"


def test_control_characters_are_escaped():
    assert escape_control_characters("é\x1b[2J\u202e\r\tθ\n") == "é\\x1b[2J\\u202e\\r\tθ\n"
