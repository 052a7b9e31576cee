"""Chinese, Japanese and Thai as they are written."""

import pytest

import fstlm
from fstlm.text.corpus import Text

WRITTEN = {
    "zh": (["请打开卧室的空调", "关闭TV的声音"], ["请 打 开 卧 室 的 空 调", "关 闭 TV 的 声 音"]),
    "ja": (["テレビを消して"], ["テ レ ビ を 消 し て"]),
    "th": (["เปิดไฟในครัว ขอบคุณ"], [" ".join("เปิดไฟในครัวขอบคุณ")]),
}
SEGMENTED = ["请 打开 卧室 的 空调", "谢谢", "打开 空调"]


@pytest.mark.parametrize("language", WRITTEN)
def test_text_without_spaces_trains_and_scores_as_its_characters(write, language):
    written, spaced = WRITTEN[language]
    path = write("text.txt", "\n".join(written))
    assert (
        list(Text(path).corpus())
        == list(Text(written).corpus())
        == list(Text(iter(written)).corpus())
        == spaced
    )
    score = fstlm.score(fstlm.train(path), written)
    assert (score.oov, score.words) == (0, len(" ".join(spaced).split()))
    assert score.log10_prob == pytest.approx(fstlm.score(fstlm.train(spaced), spaced).log10_prob)


def test_marked_words_are_kept():
    for sentences in (SEGMENTED, ["เปิด ไฟ ใน ครัว", "ขอบคุณ"]):
        assert list(Text(sentences).corpus()) == sentences
    assert list(Text([["谢谢"]]).corpus()) == ["谢谢"]


def test_text_is_cut_to_fit_the_model():
    of_words, of_characters = fstlm.train(SEGMENTED), fstlm.train(["请打开卧室的空调"])
    for model, words in ((of_words, 5), (of_characters, 8)):
        written, segmented = (fstlm.score(model, [text]) for text in ("请打开卧室的空调", SEGMENTED[0]))
        assert (written.words, written.oov, written.log10_prob) == (words, 0, segmented.log10_prob)
    assert fstlm.score(of_words, ["打开 窗户"]).oov == 1  # a marked word stays one word


def test_any_grammar_parses_text_without_spaces():
    grammar = fstlm.loads(
        "public <a> = 打开 <room> [的] 灯 {on} | 打开灯 吧;",
        lists={"room": ["书房", "书房的角落", "TV room"]},
    )
    sentences = [
        "打开书房的灯",
        "打 开 书 房 的 角 落 灯",
        "打开 书房 灯",
        "请 打开TV room灯",
        "打开TV room灯",
        "打开灯吧",
    ]
    parses = list(fstlm.parse(grammar, sentences))
    assert [one["text"] for one in parses] == sentences
    assert [one["accepted"] for one in parses] == [True, True, True, False, True, True]
    assert [one["slots"].get("room") for one in parses] == [
        "书房",
        "书房的角落",
        "书房",
        None,
        "TV room",
        None,
    ]
    assert parses[0]["log10_prob"] == pytest.approx(
        next(fstlm.parse(grammar, ["打开 书房 的 灯"]))["log10_prob"]
    )
    assert (parses[1]["spans"][0]["start"], parses[1]["spans"][0]["end"]) == (2, 7)
    assert fstlm.coverage(grammar, sentences).covered == 5
    assert next(fstlm.parse(fstlm.compile(grammar, tags=True), sentences))["slots"] == {"room": "书房"}


def test_a_model_of_characters_rescores_hypotheses_as_they_are_written():
    model = fstlm.train(["请打开卧室的空调", "关闭卧室的灯"] * 3)
    turn = {
        "id": "a",
        "hyps": [{"text": "打开我是的空调", "score": 0}, {"text": "打开卧室的空调", "score": -0.1}],
    }
    (rescored,) = fstlm.rescore([turn], lm=model)
    assert rescored.hyps[0].text == "打开卧室的空调"
