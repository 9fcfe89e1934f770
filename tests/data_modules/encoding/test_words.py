import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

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
