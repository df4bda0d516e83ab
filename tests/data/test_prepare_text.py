import hashlib
import json
import random

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from service.data import records
from service.data.examples import TARGET, UNKNOWN
from service.data.files import InvalidData, Source
from service.data.tokenizer import (
    PADDING_MASK,
    SEGMENT_IDS,
    TOKEN_IDS,
    TextTokenizer,
    byte_tokenizer,
    load_tokenizer,
)
from service.job_spec.parsing import parse_spec
from service.protocol import JobInputs
from service.specs.data import Data
from service.specs.faults import InvalidSpec
from service.specs.run import Evaluation, Train
from service.tasks.language_modeling import corpus
from service.tasks.question_answering.answers import SpanMetric, normalized_words, word_f1
from service.tasks.question_answering.task import QuestionAnswering
from service.tasks.task import TaskOptions
from service.training.model.datasets import prepare
from trainop.plugins import Plugin

WORDS = [f"w{number}" for number in range(60)]
END = 256


def prose(pieces):
    choices = ["it", "it's", "the", "then", " ", " ", "  ", "\n", "\n\n", ".", "12", "日本", "<e>"]
    return "".join(random.Random(0).choices(choices, k=pieces))


@pytest.fixture
def bert(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS]))
    return load_tokenizer("model.name", tmp_path)


@pytest.fixture
def gpt2():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=330, special_tokens=["<e>"], initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator([prose(3000)], trainer)
    return TextTokenizer(backend, pad_id=0, end_id=0)


@pytest.fixture
def roberta(gpt2):
    gpt2.backend.post_processor = processors.RobertaProcessing(("!", 1), ("<e>", 0))
    return gpt2


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "IN_MEMORY_BYTES", 0)

    def stored(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Source(name, tmp_path / name, hashlib.sha256(text.encode()).hexdigest())

    def load(task, files, tokenizer, validation_fraction=0, test=None, **data):
        sources = {"data.train": [stored(*each) for each in files.items()]}
        data = {"train": list(files), "validation_fraction": validation_fraction, **data}
        if test:
            data["test"], sources["data.test"] = "test.json", [stored("test.json", test)]
        model = {"type": "pretrained", "name": "any"}
        spec = parse_spec({"task": task, "model": model, "data": data, "train": {"steps": 1}}).spec
        return prepare(JobInputs(spec=spec, files=sources, cache=tmp_path / "cache"), tokenizer)

    return load


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def everything(examples):
    return examples.take(np.arange(len(examples)))


def unpadded(batch, key=TOKEN_IDS):
    return [
        row[mask == 1].tolist() for row, mask in zip(batch[key], batch[PADDING_MASK], strict=True)
    ]


@pytest.mark.parametrize("family", ["bert", "gpt2", "roberta"])
@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
@pytest.mark.parametrize("max_length", [11, 12])
def test_rows_equal_the_tokenizers_own(request, load, family, columns, max_length):
    tokenizer = request.getfixturevalue(family)
    texts = [" ".join(WORDS[:count]) for count in range(1, 14)]
    rows = [{"a": a, "b": b, "y": len(a)} for a in texts for b in texts]
    data = {"text": columns, "target": "y", "max_length": max_length}
    dataset = load("regression", {"a.jsonl": lines(rows)}, tokenizer, **data)
    tokenizer.backend.enable_truncation(max_length)
    expected = [tokenizer.backend.encode(*(row[name] for name in columns)) for row in rows]
    batch = everything(dataset.train)
    assert unpadded(batch) == [encoding.ids for encoding in expected]
    assert unpadded(batch, SEGMENT_IDS) == [encoding.type_ids for encoding in expected]
    assert dataset.train.lengths.tolist() == list(map(len, expected))
    assert "rows were cut at data.max_length" in dataset.warnings[0]


def test_an_empty_text_is_the_end_token_and_the_word_null_is_text(load):
    files = {"a.csv": "t,y\n,a\nnull,b\n"}
    batch = everything(load("classification", files, byte_tokenizer(), text="t", target="y").train)
    assert unpadded(batch) == [[END], list(b"null")]


def test_max_length_must_leave_room_for_text(load, bert):
    with pytest.raises(InvalidSpec, match=r"data\.max_length: .* at least 3"):
        load("regression", {"a.csv": "t,y\nw1,1\n"}, bert, text="t", target="y", max_length=2)


def test_documents_are_joined_by_the_end_token_and_cut_into_rows(load):
    files = {"a.txt": "abcde", "b.jsonl": lines({"t": text} for text in ("", "fgh", "ijk"))}
    rows = load("language_modeling", files, byte_tokenizer(), text="t", max_length=5).train
    batch = everything(rows)
    assert unpadded(batch) == [list(b"abcde"), [END, *b"fgh", END], list(b"ijk")]
    assert batch[TARGET][0].tolist() == [*b"bcde", UNKNOWN]
    assert batch[TARGET][2].tolist() == [*b"jk", UNKNOWN, UNKNOWN, UNKNOWN]
    assert rows.origins(np.array([0, 2])) == [("a.txt", 0, None), ("b.jsonl", 2, None)]


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_tokenizing_in_pieces_changes_no_id_and_the_tail_is_held_out(
    request, load, monkeypatch, family
):
    monkeypatch.setattr(corpus, "PIECE_CHARACTERS", 50)
    tokenizer, text = request.getfixturevalue(family), "Prose " + prose(4000)
    expected = tokenizer.backend.encode(text, add_special_tokens=False).ids
    dataset = load("language_modeling", {"a.txt": text}, tokenizer, 0.1, max_length=100)
    rows = unpadded(everything(dataset.train)) + unpadded(everything(dataset.validation))
    assert np.concatenate(rows).tolist() == expected
    assert len(dataset.validation) == round(len(rows) / 10)


def test_one_token_is_too_little_text(load):
    with pytest.raises(InvalidData, match="too little text"):
        load("language_modeling", {"a.txt": "a"}, byte_tokenizer())


def squad(answers_by_context):
    paragraphs = [
        {
            "context": context,
            "qas": [
                {
                    "id": str(at),
                    "question": f"w{at}",
                    "answers": [{"text": a, "answer_start": context.index(a)} for a in answers],
                }
                for at, answers in enumerate(questions)
            ],
        }
        for context, questions in answers_by_context.items()
    ]
    return {"a.json": json.dumps({"data": [{"paragraphs": paragraphs}]})}


def test_windows_overlap_by_stride_and_mark_every_true_span(load, bert):
    files = squad({" ".join(WORDS[:15]): [["w1 w2", "w5"]]})
    batch = everything(load("question_answering", files, bert, max_length=12, stride=3).train)
    contexts = [[token - 4 for token in row[3:-1]] for row in unpadded(batch)]
    assert contexts == [list(range(8)), list(range(5, 13)), list(range(10, 15))]
    marked = [[np.flatnonzero(side).tolist() for side in window.T] for window in batch[TARGET]]
    assert marked == [[[4, 8], [5, 8]], [[3], [3]], [[0], [0]]]


def test_the_best_allowed_span_of_any_window_is_scored(load, bert):
    files = squad({" ".join(WORDS[:15]): [["w13 w14"], ["w2 w3"], []]})
    dataset = load("question_answering", files, bert, max_length=12, stride=3, max_answer_length=3)
    indices = np.arange(9)
    logits = dataset.train.take(indices)[TARGET].astype(np.float32)
    logits[0, 1] = 9  # In the question.
    logits[0, 3, 0] = logits[0, 10, 1] = 1.5  # Too long.
    logits[3, 7, 1] = 2  # One word too many.
    scorer = SpanMetric(dataset.train.rows, max_answer_length=3, may_abstain=True)
    for part in (indices[:4], indices[4:]):
        scorer.add(part, {"logits": logits[part]})
    assert scorer.scores(loss=0) == pytest.approx({"exact_match": 2 / 3, "f1": 2.8 / 3})


@pytest.mark.parametrize(("trained", "tested"), [([], ["w2"]), (["w1"], [])])
def test_scores_abstain_only_where_predictions_do(load, bert, trained, tested):
    files, test = squad({"w0 w1": [["w0"], trained]}), squad({"w2 w3": [tested]})["a.json"]
    dataset = load("question_answering", files, bert, test=test)
    options = TaskOptions(Data(train="a.json"), Train(steps=1), Evaluation(), Plugin())
    scorer = QuestionAnswering(dataset.target, options).new_metric(dataset.test)
    logits = np.zeros(dataset.test.take(np.arange(1))[TARGET].shape, np.float32)
    logits[0, 0] = 1  # No answer is likeliest.
    scorer.add(np.arange(1), {"logits": logits})
    assert scorer.answered(scorer.question_of(0)).prediction == ("w2" if trained else "")
    assert scorer.scores(loss=0)["exact_match"] == 0
    assert any("always gives one" in each for each in dataset.warnings) == bool(trained)


def test_questions_about_one_context_stay_on_one_side(load, bert):
    files = squad({" ".join(WORDS[at : at + 20]): [[WORDS[at]]] * 3 for at in range(10)})
    dataset = load("question_answering", files, bert, 0.2, max_length=12)
    trained, held_out = (
        {row // 3 for _, row, _ in examples.origins(np.arange(len(examples)))}
        for examples in (dataset.train, dataset.validation)
    )
    assert (len(trained), len(held_out), trained & held_out) == (8, 2, set())


def test_answers_are_compared_without_case_punctuation_or_articles():
    assert normalized_words("The  U.S. theatre, a play") == ["us", "theatre", "play"]
    assert word_f1(["a", "b", "b"], ["b"]) == 0.5
