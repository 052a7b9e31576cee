import pytest

from tests.recognizers.runtimes.kaldi_model import train


@pytest.fixture(scope="session")
def kaldi_model(program, tmp_path_factory):
    return train(tmp_path_factory.mktemp("kaldi"), program)
