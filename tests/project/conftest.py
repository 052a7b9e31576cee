import json

import pytest

import fstlm

GRAMMAR = """#JSGF V1.0;
grammar lights;
import <rooms.room>;
public <turn> = /3/ <command> | /1/ <answer>;
<command> = (turn | switch) (on | off) the <room> (light | lights) [please];
<answer> = yes | no;
"""
ROOMS = "#JSGF V1.0;\ngrammar rooms;\npublic <room> = kitchen | hall | living room;\n"
SAID = [
    ("open", "turn on the kitchen light"),
    ("open", "switch off the hall lights please"),
    ("open", "could you turn on the living room light"),
    ("open", "lights off"),
    ("confirm", "yes"),
    ("confirm", "yes please"),
    ("confirm", "no"),
    ("confirm", "yes"),
]


@pytest.fixture
def lights(write):
    """lights(recipe_lines) saves a small project and returns its recipe. In its lists, light is misheard."""

    def turns(name, said):
        records = []
        for row, (state, ref) in enumerate(said):
            heard = [ref.replace("light", "night"), ref][:: 1 if row % 3 else -1]
            hyps = [{"text": text, "score": -0.1 * rank} for rank, text in enumerate(heard)]
            records.append(json.dumps({"id": row, "state": state, "ref": ref, "hyps": hyps}) + "\n")
        write(f"{name}.jsonl", "".join(records))
        write(f"{name}.txt", "".join(ref + "\n" for _, ref in said))

    def save(*lines):
        return write("recipe.toml", "\n".join(['grammar = "lights.jsgf"', *lines]) + "\n")

    write("lights.jsgf", GRAMMAR)
    write("rooms.jsgf", ROOMS)
    write("classes/room.txt", "kitchen\nhall\nliving room\nattic\n")
    turns("train", SAID * 5)
    turns("dev", [*SAID * 3, ("open", "turn on the garden light")])
    turns("test", [*SAID[::-1] * 2, ("open", "dim the hall light")])
    chatter = [
        f"{who} {did} {what}" for who in ["i", "we", "they"] for did in ("saw", "like") for what in "abcdefgh"
    ]
    write("chatter.txt", "\n".join([*chatter, "turn on the garden light", "turn off the lights"] * 3))
    return save


@pytest.fixture
def starter(tmp_path):
    return fstlm.init(tmp_path / "pizza")
