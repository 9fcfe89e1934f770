import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import tercet
from rich_tables import LANGUAGES, jobs, reviews
from tercet.data_modules.columns.roles import decide_roles
from tercet.data_modules.encoding.words import fit_vocabulary, split_words
from tercet.data_modules.reading import read_table


def role_of(values):
    return decide_roles(read_table(pd.DataFrame({"column": values})), ["column"])["column"]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("n_rows", [30, 3000])
def test_sentences_are_text_in_any_script(language, n_rows):
    assert role_of(reviews(n_rows, language=language).review) == "text"


def test_codes_stay_ids_and_repeated_titles_stay_categories():
    numbers = np.random.default_rng(0).permutation(10**6)[:500]
    for form in ("INV-AB-{}", "user{}@example.com", "{:x}-ab-cafe", "Customer {}", "https://example.com/a/{}"):
        assert role_of([form.format(number) for number in numbers]) == "id", form
    assert role_of(jobs(500).title) == "categorical"
    assert role_of([f"{title} {number}" for title, number in zip(jobs(500).title, numbers, strict=True)]) == "text"


@pytest.mark.parametrize("separator", ["|", ",", "/", "_", " > "])
def test_lists_of_tags_are_text(separator):
    tags, random = (
        ["pool", "gym", "bar", "spa", "parking", "pets", "wifi", "kitchen", "garden", "lift"],
        np.random.default_rng(0),
    )
    assert role_of([separator.join(random.choice(tags, 6)) for _ in range(300)]) == "text"


def test_a_brand_before_a_model_number_is_text_but_a_prefix_is_not():
    random = np.random.default_rng(0)
    for starts, role in ((["Acme", "Globex", "Initech"], "text"), (["NY", "CA", "TX"], "id")):
        assert role_of([f"{random.choice(starts)} X{number}" for number in range(300)]) == role


def test_a_linear_model_reads_text_without_spaces_and_exports_it(train, tmp_path):
    runtime, random = pytest.importorskip("onnxruntime"), np.random.default_rng(0)
    words, y = ["อาหาร", "บริการ", "ร้าน", "พนักงาน", "ราคา", "วันนี้", "และ", "กับ"], random.integers(2, size=400)
    texts = ["".join(random.permutation([*random.choice(words, 6), "อร่อยมาก" if good else "แย่จริง"])) for good in y]
    run = train(pd.DataFrame({"review": texts, "y": 10 * y + random.normal(size=400)}))
    assert run.result["metrics"]["test"]["r2"] > 0.9
    (model := tercet.load(run.path)).export(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    exported = session.run(None, {"review": np.array(texts, object)})[0]
    np.testing.assert_allclose(exported.ravel(), model.predict({"review": texts}), atol=1e-4)


def test_words_ignore_case_and_split_off_signs_and_ideographs():
    found = split_words(["Don't  STOP!", "", "很好 Café"])
    assert found.distinct.take(found.codes).to_pylist() == ["don't", "stop", "!", "很", "好", "café"]
    assert found.texts.tolist() == [0, 0, 0, 2, 2, 2]


def test_words_and_pairs_are_those_of_scikit_learn():
    texts = list(reviews(200).review)
    vocabulary = fit_vocabulary(texts)
    reference = CountVectorizer(ngram_range=(1, 2), min_df=2, binary=True, token_pattern=r"\S+")
    expected = reference.fit_transform(texts).toarray()
    phrases = [vocabulary.phrase(term) for term in range(len(vocabulary.words) + len(vocabulary.pairs))]
    found = vocabulary.terms_of(texts).toarray()[:, np.argsort(phrases)]
    assert sorted(phrases) == list(reference.get_feature_names_out())
    np.testing.assert_allclose(found, expected / np.sqrt([[len(set(text.split()))] for text in texts]))


def test_an_unknown_word_counts_as_its_runs_of_letters():
    vocabulary = fit_vocabulary(["engineer", "engineers", "clerk", "clerks"])
    terms = vocabulary.terms_of(["engineering", "zzz"]).toarray()[:, -len(vocabulary.runs) :]
    assert {" eng", "neer"} <= set(np.array(vocabulary.runs)[terms[0] > 0]) and not terms[1].any()


def test_many_levels_are_no_ids_although_the_first_rows_hardly_repeat():
    customers, orders = np.random.default_rng(0).integers(600_000, size=600_000), np.arange(600_000)
    table = read_table(pd.DataFrame({"customer_id": customers, "order_id": orders // 1.01}))
    assert decide_roles(table, list(table.types)) == {"customer_id": "categorical", "order_id": "id"}
