"""Models over a recognizer's tokens."""

from pathlib import Path

from scripts.benchmarks import answers
from scripts.benchmarks.inputs import ALL_NOVELS, KENLM, amount, made, novels
from scripts.benchmarks.job import Case, Job, Peer, Target
from scripts.benchmarks.measuring import python, shell


def word_pieces() -> Path:
    def train(path: Path) -> None:
        code = f"""
            sentencepiece.SentencePieceTrainer.train(
                input='{novels(500_000)}', model_writer=open('{path}', 'wb'), model_type='bpe',
                vocab_size=1024, character_coverage=1, minloglevel=2)"""
        shell(python(code, "sentencepiece"))

    return made("pieces.model", train)


def train_tokens(words: int) -> Case:
    """The peer is NeMo's recipe: SentencePiece, then lmplz. Spoken forms change our sizes a little."""
    text, pieces = novels(words), word_pieces()
    cut = f"""
        import sys
        model = sentencepiece.SentencePieceProcessor('{pieces}')
        for ids in model.encode(open('{text}').read().splitlines()):
            sys.stdout.write(' '.join([chr(token + 100) for token in ids]) + '\\n')"""
    lmplz = f"{KENLM}/lmplz -o 6 -S {max(200, words // 2500)}M -T . --discount_fallback --arpa model.arpa"
    return Case(
        f"{amount(words)} words",
        f"fstlm train {text} --tokens {pieces} --order 6 --to nemo -o model.arpa",
        peers=[Peer("SentencePiece and lmplz", f"{python(cut, 'sentencepiece')} | {lmplz}")],
        answer=lambda: list(map(float, answers.ngram_counts("model.arpa"))),
        tolerance=0.02,
    )


JOBS = [
    Job(
        "train-tokens",
        train_tokens,
        (35_000, 500_000, ALL_NOVELS // 10),
        {"large": Target(ratio=2)},
        with_python=False,
    )
]
