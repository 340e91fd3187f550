"""Text decoding, escaping and number formatting."""

import re

# Encodings that editors and spreadsheets write. Latin-1 accepts any bytes, so one always matches.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
# Control characters except tab and newline, line separators, bidi overrides, lone surrogates.
_UNSAFE_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def decode_text(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Language scoring would misdetect a short UTF-8 "°C" in code as cp1252. With a minimal
    # sample to score, the first encoding that decodes every byte is selected.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def escape_control_characters(text: str) -> str:
    """Replace terminal control characters in `text` with escapes such as `\\x1b`."""
    return _UNSAFE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_surrogates(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, with escapes such as `\\ud800`."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def escape_json_controls(document: bytes) -> bytes:
    """Escape control characters in the compact JSON `document` without changing its value."""
    return _UNSAFE_CHARACTERS.sub(
        lambda match: f"\\u{ord(match[0]):04x}", document.decode()
    ).encode()


def format_number(number: float | None, decimal_places: int = 4) -> str:
    """Format 8.0 as "8", and None as the empty string."""
    return "" if number is None else f"{round(number, decimal_places) + 0.0:.12g}"
