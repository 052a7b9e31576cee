import pytest

import fstlm

TWO = ["go home", "go on"]


def as_srilm_rewrites(path):
    """Sorted, with each n-gram once, and its count in C's %g."""
    totals = {}
    for line in path.read_text().splitlines():
        ngram, count = line.split("\t")
        totals[ngram] = totals.get(ngram, 0) + float(count)
    path.write_text("".join(f"{ngram}\t{count:g}\n" for ngram, count in sorted(totals.items())))


@pytest.mark.parametrize("is_rewritten", [False, True])
@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("kind", ["grammar", "half a text", "text"])
def test_saved_counts_pool_as_their_source_does(write, tmp_path, kind, order, is_rewritten):
    source = write("g.jsgf", "public <g> = go (home | on | away now);") if kind == "grammar" else TWO
    weight, path, other = 0.5 if kind == "half a text" else 1, tmp_path / "c.counts", ["go back", "stop"]
    fstlm.save(fstlm.count(source, weights=[weight], order=order), path)
    if is_rewritten:
        as_srilm_rewrites(path)
    counts = fstlm.load(path)
    assert (counts.per_sentence, counts.whole is not None, counts.order) == (
        kind == "grammar",
        kind == "text",
        order,
    )
    direct = fstlm.train(source, other, weights=[weight, 1], order=order)
    through_file = fstlm.train(path, other, order=order)
    assert through_file.ngram_log10_probs == pytest.approx(direct.ngram_log10_probs, abs=1e-4)


def test_the_counts_of_two_grammars_still_await_their_worth(write, tmp_path):
    grammars = [write("a.jsgf", "public <a> = yes | no;"), write("b.jsgf", "public <b> = go [on];")]
    fstlm.save(fstlm.count(*grammars), tmp_path / "c.counts")
    direct, through_file = fstlm.train(*grammars), fstlm.train(tmp_path / "c.counts")
    assert through_file.ngram_log10_probs == pytest.approx(direct.ngram_log10_probs, abs=1e-6)


def test_a_large_whole_count_in_exponent_form_stays_whole(write):
    assert fstlm.load(write("c.counts", "<s>\t1e+06\ngo\t7\n</s>\t1e+06\n")).expected is None


def test_ngrams_across_sentences_are_counted_as_they_are_left_out(write, caplog):
    caplog.set_level("INFO", "fstlm")
    counts = fstlm.load(write("c.counts", "<s> go\t2\ngo </s>\t2\n</s> <s>\t1\n"))
    assert ("</s>", "<s>") not in dict(counts.items())
    assert "are left out: 1" in caplog.text
