import tracemalloc

import pytest

import fstlm
from fstlm.grammar import expected
from fstlm.grammar.compiling.compiler import compile_grammar


def templates(count, names):
    """Each template goes on in its own way after the name, so each has a copy of the list."""
    body = " | ".join(f"ask{number} [the] <name> now{number}" for number in range(count))
    listed = [f"first{number % 97} last{number}" for number in range(names)]
    return compile_grammar(fstlm.loads(f"public <a> = {body};", lists={"name": listed}), optimize=False)


@pytest.mark.parametrize("most_steps", [6_000_000, 0])
def test_batches_change_no_count(monkeypatch, most_steps):
    monkeypatch.setattr(expected, "COUNTING", expected.CountingSettings(most_steps=most_steps))
    network = templates(5, 200)
    whole = dict(expected.expected_counts(network, 4, most_ngrams=3000).items())
    monkeypatch.setattr(expected, "_BATCH_STEPS", 50)
    assert dict(expected.expected_counts(network, 4, most_ngrams=3000).items()) == pytest.approx(whole)


def test_the_peak_follows_the_arcs(monkeypatch):
    monkeypatch.setattr(expected, "_BATCH_STEPS", 1 << 12)
    network = templates(30, 10_000)
    tracemalloc.start()
    expected.expected_counts(network, 3, most_ngrams=50_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * network.arc_count, peak / network.arc_count
