"""The test process's decoder on forged messages."""

import random

import pytest

from sandbox.runtime.proxies.client import ObjectClient
from sandbox.runtime.proxies.endpoint import RETURN
from sandbox.wire import codec
from tests.sandbox.fuzz_channel import ReplayChannel, build_valid_messages, fuzz_channel


def list_subtrees(node):
    children = node.values() if type(node) is dict else node if type(node) in (list, tuple) else ()
    return [node, *(subtree for child in children for subtree in list_subtrees(child))]


def replace_subtree(node, target, replacement):
    if node is target:
        return replacement
    if type(node) is dict:
        return {key: replace_subtree(item, target, replacement) for key, item in node.items()}
    if type(node) in (list, tuple):
        return type(node)(replace_subtree(item, target, replacement) for item in node)
    return node


def test_mutated_messages_are_decoded_or_rejected():
    generator = random.Random(0)
    trees = [codec.decode(message) for message in build_valid_messages()]
    replacements = [*list_subtrees(trees), -1, 2**62, "|O", "O8,O8"]
    outcomes = []
    for tree in generator.choices(trees, k=3000):
        target = generator.choice(list_subtrees(tree))
        data = bytearray(
            codec.encode(replace_subtree(tree, target, generator.choice(replacements)))
        )
        if generator.random() < 0.3:
            data[generator.randrange(len(data))] = generator.randrange(256)
        outcomes.append(fuzz_channel(bytes(data)))
    assert 100 < sum(outcomes) < 2900


@pytest.mark.parametrize(
    "node",
    [
        ("global", "os", "system", None),
        ("pickle", 0, b"N.", []),
        ("class", "builtins.eval"),
        ("class", "builtins.type"),
        ("class", "builtins.KeyboardInterrupt"),
        ("yours", 99),
        ("shared", 1, "ndarray", False, ["|O", ("tuple", [1]), b"pointers"]),
        ("shared", 1, "ndarray", False, ["<f8", ("tuple", [10**9, 0]), b""]),
        *(
            (
                "view",
                3,
                ("shared", 1, "ndarray", False, ["<f8", ("tuple", [2]), bytes(16)]),
                *layout,
            )
            for layout in (
                (8, (2,), (8,)),
                (-8, (1,), (8,)),
                (0, (2,), (-8,)),
                (0, (2,), (2**62,)),
                (0, (10**9,), (0,)),
            )
        ),
    ],
)
def test_a_node_that_would_run_code_or_read_memory_is_rejected(node):
    assert not fuzz_channel(codec.encode((RETURN, {}, node, None, [])))


def test_numpy_cannot_read_an_address_from_a_proxy():
    classes = {0: ("module", "Array", [("class", "builtins.object")], ["__array_interface__"], [])}
    channel = ReplayChannel(
        codec.encode((RETURN, classes, ("object", 1, ("stand-in", 0), None), None, []))
    )
    proxy = ObjectClient(channel, is_test_module=lambda name: False).send_request("call")
    assert not hasattr(proxy, "__array_interface__") and not hasattr(proxy, "__array_struct__")
    assert len(channel.sent_messages) == 1
