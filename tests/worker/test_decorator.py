import pytest

from drcompile import benchmark
from drcompile.worker.collect import decorator


@pytest.fixture
def declared(monkeypatch):
    monkeypatch.setattr(decorator, "declared", [])
    return decorator.declared


def test_variants_are_named_and_warm_up_with_cheaper_arguments(declared):
    @benchmark(name="net", variants={"a": {"kind": 1}, "b": {"kind": 2}}, warmup={"size": 3})
    def build(kind, size=100):
        return kind, size

    assert [(b.name, b.set_up(), b.warm_up()) for b in declared] == [
        ("net_a", (1, 100), (1, 3)),
        ("net_b", (2, 100), (2, 3)),
    ]
    assert build(5) == (5, 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "instructions"}, "Use 'instruction_count'"),
        ({"requires": "gpu"}, "Use 'cuda'"),
        ({"variants": ["a"]}, "maps names to arguments"),
        ({"variants": {}}, "maps names to arguments"),
        ({"name": 5}, "is not a valid name"),
        ({"name": "two\nlines"}, "is not a valid name"),
        ({"warmup": 3}, "takes arguments"),
        ({"cost": -1}, "positive number"),
    ],
)
def test_a_wrong_argument_says_what_to_write(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        benchmark(**arguments)
