import subprocess

import pytest


@pytest.fixture(scope="session", autouse=True)
def neural_extra(library):
    library("torch"), library("transformers")


@pytest.fixture(scope="session")
def said(program, tmp_path_factory):
    """said("a latte") is the path of a recording of that."""
    folder, flite = tmp_path_factory.mktemp("speech"), program("flite")

    def speak(text):
        path = folder / f"{text.replace(' ', '-')}.wav"
        subprocess.run([flite, "-voice", "rms", "-t", text, "-o", path], check=True)
        return path

    return speak
