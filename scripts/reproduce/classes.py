"""The figures on class models in docs/results-models.md.

Usage: classes.py DATA_FOLDER [dev|test], where the folder holds dstc2/.
"""

import sys
from pathlib import Path

import fstlm
from fstlm.api.classes import as_classes
from fstlm.ngram.phrases import phrases_in


def main(data: str, part: str = "test") -> None:
    folder = Path(data, "dstc2")
    train, classes = (folder / "train.txt").read_text().splitlines(), as_classes(folder / "classes")
    vocab = fstlm.Vocabulary.merge([fstlm.Corpus.of(train).vocabulary, classes.vocabulary])[0]
    print(f"Trigram perplexity on {part}.txt, over the {len(vocab) - 3} words of train and the classes")
    for sentences in (train[:200], train[:1000], train):
        with_classes = fstlm.train(sentences, vocab=vocab, classes=classes)
        tuning = {"vocab": vocab, "dev": folder / "dev.txt"}
        models = {
            "words": fstlm.train(sentences, vocab=vocab),
            "classes, uniform members": fstlm.train(
                sentences, vocab=vocab, classes=classes, member_weights="uniform"
            ),
            "classes": with_classes,
            "classes as a plain word model": with_classes.to_word_model(),
            "word multigrams": fstlm.phrases(sentences, **tuning),
            "class multigrams": fstlm.phrases(sentences, classes=classes, **tuning),
        }
        print(f"\n{len(sentences):,} training sentences")
        figures = {
            name: fstlm.score(model, folder / f"{part}.txt").perplexity for name, model in models.items()
        }
        for name, perplexity in figures.items():
            phrases = f"  {len(phrases_in(models[name].classes))} phrases" if "multigrams" in name else ""
            print(f"  {name:30} {perplexity:7.3f}  {perplexity / figures['words']:.3f}{phrases}")


if __name__ == "__main__":
    main(*sys.argv[1:])
