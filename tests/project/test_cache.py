import os
import shutil
import subprocess
import sys

import pytest

import fstlm
from fstlm import FstlmError, build
from fstlm.project import report
from fstlm.project.destination import Destination

EVERYTHING = ('classes = "classes"', 'turns = "train.jsonl"', 'corpora = "chatter.txt"', 'dev = "dev.jsonl"')


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_unchanged_project_does_nothing_and_imports_nothing_heavy(starter):
    first = build(starter)
    os.utime(starter.with_name("calls.txt"), (1, 1))
    program = f"import fstlm, sys; print(fstlm.build({str(starter)!r}).ran, *sys.modules)"
    ran, *modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert first.ran and ran == "[]"
    assert not {"numpy", "pyarrow", "pynini", "scipy", "jinja2", "rich"} & set(modules)


def test_the_same_inputs_give_the_same_bytes_in_another_place(lights, tmp_path, tmp_path_factory):
    recipe = lights(*EVERYTHING, 'test = "test.txt"')
    elsewhere = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "a b")
    build(recipe)
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-m", "fstlm", "build"], cwd=elsewhere, env=environment, check=True)
    assert contents(tmp_path / "build") == contents(elsewhere / "build")


def test_test_data_changes_the_report_alone(lights, write, tmp_path):
    recipe = lights(*EVERYTHING, 'test = "test.txt"')
    models = {path: path.read_bytes() for path in build(recipe).files}
    write("test.txt", (tmp_path / "test.txt").read_text().replace("kitchen", "cellar"))
    shutil.rmtree(tmp_path / "build")
    changed = [path.name for path in build(recipe).files if path.read_bytes() != models[path]]
    assert changed == ["report.html", "report.json"]


def test_only_the_steps_after_a_change_run(lights):
    build(lights('text = "train.txt"', 'outputs = ["model.arpa"]'))
    assert build(lights("# a remark", 'text = "train.txt"', 'outputs = ["model.arpa"]')).ran == []
    ran = build(lights('text = "train.txt"', 'outputs = ["model.arpa"]', "size = 40")).ran
    assert ran == ["pruned", "model.arpa", "pruned figures", "report"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rooms.jsgf", "#JSGF V1.0;\ngrammar rooms;\npublic <room> = cellar;"),
        ("classes/room.txt", "kitchen\nhall\nliving room\ncellar\n"),
        ("classes/place.txt", "cellar\n"),
        ("classes/parts/floors.jsgf", "#JSGF V1.0;\ngrammar parts.floors;\npublic <floor> = cellar;"),
    ],
)
def test_files_that_the_recipe_does_not_name_are_followed(lights, write, name, text):
    write(
        "classes/level.jsgf",
        "#JSGF V1.0;\ngrammar level;\nimport <parts.floors.*>;\npublic <level> = <floor>;",
    )
    write("classes/parts/floors.jsgf", "#JSGF V1.0;\ngrammar parts.floors;\npublic <floor> = loft;")
    recipe = lights('classes = "classes"', 'outputs = "vocabulary.txt"')
    assert "cellar" not in build(recipe).files[0].read_text()
    write(name, text)
    assert "cellar" in build(recipe).files[0].read_text()


@pytest.mark.parametrize("folder", ["", "classes/lib/"])
def test_a_new_file_that_takes_over_an_import_is_noticed(lights, write, folder):
    write(
        "classes/level.jsgf", "#JSGF V1.0;\ngrammar level;\nimport <lib.rooms.*>;\npublic <level> = <room>;"
    )
    write("classes/lib/rooms.jsgf", "#JSGF V1.0;\ngrammar lib.rooms;\npublic <room> = loft;")
    recipe = lights('classes = "classes"' if folder else "", 'outputs = "vocabulary.txt"')
    assert "cellar" not in build(recipe).files[0].read_text()
    write(f"{folder}rooms.gram", "#JSGF V1.0;\ngrammar rooms;\npublic <room> = cellar;")
    assert "cellar" in build(recipe).files[0].read_text()


def test_a_protected_output_is_not_replaced(lights):
    model = build(lights('outputs = "model.arpa"')).files[0]
    model.chmod(0o444)
    before = model.read_bytes()
    with pytest.raises(FstlmError, match="write-protected"):
        build(lights('outputs = "model.arpa"', "order = 2"))
    assert model.read_bytes() == before


def test_another_version_builds_anew(lights, monkeypatch):
    ran = build(lights()).ran
    monkeypatch.setattr(fstlm, "__version__", "99")
    assert build(lights()).ran == ran


def test_an_interrupted_build_resumes(starter, tmp_path, monkeypatch):
    def interrupt(figures, folder):
        (folder / "report.html").write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(report, "write", interrupt)
        build(starter, tmp_path / "resumed")
    assert not list((tmp_path / "resumed").glob("[!.]*"))
    assert build(starter, tmp_path / "resumed").ran == ["report"]
    assert contents(tmp_path / "resumed") == contents(build(starter).folder)


def test_lost_outputs_and_a_damaged_cache_are_made_again(lights):
    folder = build(lights()).folder
    before = contents(folder)
    (folder / "model.arpa").unlink()
    next(folder.glob(".fstlm-cache/*/model.arpa")).write_text("damaged")
    assert build(lights()).ran == ["model.arpa"] and contents(folder) == before


def test_the_cache_can_be_deleted(lights):
    shutil.rmtree(build(lights()).folder / ".fstlm-cache")
    assert "model.arpa" in build(lights("order = 2")).ran


def test_a_users_file_is_never_replaced(lights, write, tmp_path):
    own = write("build/model.arpa", "mine")
    with pytest.raises(FstlmError, match=r"model.arpa: was not made by a build"):
        build(lights())
    assert own.read_text() == "mine" and not list(tmp_path.rglob("*.fstlm"))
    own.unlink()
    build(lights())
    own.write_text("edited")
    with pytest.raises(FstlmError, match=r"model.arpa: has been changed since it was built"):
        build(lights())
    assert own.read_text() == "edited"


def test_an_input_is_never_replaced_or_removed_even_if_a_build_made_it(lights, write, tmp_path):
    made = build(lights('outputs = "grammar.jsgf"'), tmp_path).files[0]
    with pytest.raises(FstlmError, match="among the recipe's inputs"):
        build(write("recipe.toml", 'grammar = "grammar.jsgf"\noutputs = "grammar.jsgf"'), tmp_path)
    with pytest.raises(FstlmError, match="among the recipe's inputs"):
        build(lights('classes = "classes"'), tmp_path / "classes")
    build(write("recipe.toml", 'grammar = "grammar.jsgf"'), tmp_path)
    assert made.exists()


def test_outputs_that_are_no_longer_wanted_go_unless_they_were_edited(lights, write):
    folder = build(lights('turns = "train.jsonl"', 'outputs = ["grammar.fsg", "states/*.arpa"]')).folder
    write("build/grammar.fsg", "edited")
    write("build/notes.txt", "mine")
    build(lights('outputs = "model.arpa"'))
    names = sorted(path.name for path in folder.glob("[!.]*"))
    assert names == ["grammar.fsg", "model.arpa", "notes.txt", "report.html", "report.json"]


def test_one_build_at_a_time(lights, tmp_path):
    with Destination(tmp_path / "build").claimed(), pytest.raises(FstlmError, match="another build"):
        build(lights())
