"""A fuzz target for the host's response decoder: any bytes give a value or a `WireError`.

    pip install atheris && python -m tests.sandbox.fuzz_decoder -max_total_time=60

The test suite runs the same target on seeded inputs.
"""

import sys

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria
from judge.comparison.display import format_value
from judge.spec.model import Tolerance
from sandbox.wire import codec
from sandbox.wire.decoder import Decoder
from sandbox.wire.encoder import Encoder
from sandbox.wire.tags import WireError

CRITERIA = Criteria(Tolerance(), 1e-12)


def fuzz_decoder(data):
    try:
        value = codec.decode(data)
    except WireError:
        return False
    format_value(value)
    compare_values(value, {"bias": [1.0, 2.0], "name": "x"}, CRITERIA)
    return True


if __name__ == "__main__":
    import atheris
    import numpy  # noqa: F401 - imported before the fuzzer starts to count memory

    for codec_class in (Decoder, Encoder):
        for method in filter(callable, vars(codec_class).values()):
            atheris.instrument_func(method)
    atheris.Setup(sys.argv, fuzz_decoder)
    atheris.Fuzz()
