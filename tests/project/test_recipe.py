import pytest

from fstlm import FstlmError, build
from fstlm.project.recipe import Recipe


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["", 'corpra = ["chatter.txt"]'], "3: there is no key corpra; did you mean corpora?"),
        (['train = "train.txt"'], "2: there is no key train; did you mean text or turns?"),
        (["[model]", "order = 2"], "2: there is no key model; remove this heading"),
        (["[lists]", 'room = "train.txt"', 'dev = "dev.txt"'], "4: dev is inside the table [lists]"),
        (['order = "3"'], "2: order must be a whole number from 1 to 16"),
        (["order = true"], "2: order must be"),
        (["worth = nan"], "2: worth must be a number above zero"),
        (['smoothing = "kn"'], "2: smoothing must be one of kneser-ney"),
        (['dev = ["dev.txt"]'], "2: dev must be the name of one file"),
        (["dev = dev.txt"], "2:7: this is not a TOML recipe: invalid value"),
        (
            ["text = [", '"train.txt",', '"tarin.txt"]'],
            "4: there is no file tarin.txt; did you mean train.txt?",
        ),
        (['dev = "data\\test.txt"'], "write / between folders"),
        (['dev = "classes"'], "2: classes is not a file"),
        (['text = "dev.txt"', 'dev = "./dev.txt"'], "3: ./dev.txt is also listed under text"),
        (['dev = "dev.txt"', 'test = "dev.txt"'], "3: dev.txt is both dev and test"),
        (['outputs = ["modle.arpa"]'], "2: there is no output modle.arpa; did you mean model?"),
        (['outputs = ["../model.arpa"]'], "2: there is no output ../model.arpa"),
        (['outputs = ["grammar.arpa"]'], "2: grammar.arpa cannot be written; choose from grammar.fst"),
        (['outputs = ["states/*.arpa"]'], "2: states/*.arpa needs turns with states"),
        (
            ['outputs = ["rescorer.fstlm"]', 'dev = "dev.txt"'],
            "2: rescorer.fstlm needs dev turns with N-best",
        ),
        (['outputs = ["grammar/hgl"]'], "2: there is no runtime hgl"),
        (['outputs = ["grammar/hlg"]'], "2: grammar/hlg needs tokens, or a CTC model"),
        (['outputs = ["model/vosk"]'], "2: model/vosk needs kaldi_model"),
        (['outputs = ["model/hotwords"]'], "2: hotwords cannot hold a model"),
        (['voices = ["say --loud"]'], "2: voices must be a list of flite's slt"),
        (['voices = ["mine.flitevox"]'], "2: voices must be"),
        (['voices = ["mine.onnx"]'], "2: there is no file mine.onnx"),
        (["snr = 5"], "2: snr needs voices"),
        (["min_confidence = 50"], "2: min_confidence must be a number from 0 to 1"),
        (['acoustic_model = "classes/en-us"'], "2: there is no folder classes/en-us"),
        (["[states]", 'confirm = "anser"'], "3: there is no rule or tag 'anser'; did you mean answer?"),
    ],
)
def test_a_fault_gets_its_line_before_any_model_is_made(lights, tmp_path, lines, message):
    with pytest.raises(FstlmError) as caught:
        build(lights(*lines))
    assert str(caught.value).startswith(str(tmp_path / "recipe.toml")) and message in str(caught.value)
    assert not list(tmp_path.rglob("*.fstlm"))


def test_a_recipe_needs_a_source(write):
    with pytest.raises(FstlmError, match="nothing to build from"):
        Recipe.read(write("recipe.toml", "order = 2"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_as_windows_saves_it(lights, write, encoding):
    text = lights('text = "train.txt"', "order = 2").read_text()
    recipe = Recipe.read(write("saved.toml", text.replace("\n", "\r\n").encode(encoding)))
    assert (recipe.grammar, recipe.text, recipe.order) == ("lights.jsgf", ("train.txt",), 2)


def test_remedies_name_keys_and_the_keys_work(lights, write):
    write("loud.txt", "TURN ON THE KITCHEN LIGHT\n")
    with pytest.raises(FstlmError, match=r"loud.txt: .*add lower = true"):
        build(lights('text = "loud.txt"'))
    write("loud.txt", "TURN ON THE CAFÉ LIGHT\n".encode("cp1252"))
    with pytest.raises(FstlmError, match=r'loud.txt:1: .*encoding = "cp1252"'):
        build(lights('text = "loud.txt"'))
    built = build(lights('text = "loud.txt"', "lower = true", 'encoding = "cp1252"'))
    assert "the café light" in (built.folder / "model.arpa").read_text()


def test_notes_come_once_and_name_the_output_as_it_will_be(cli, write):
    write("wild.abnf", "#ABNF 1.0;\nroot $a;\npublic $a = yes | call $GARBAGE now | no $a thanks;\n")
    notes = cli("build", write("recipe.toml", 'grammar = "wild.abnf"')).stderr
    assert notes.count("embeds itself") == 1 and "\ngrammar.fsg: " in notes and "--" not in notes
