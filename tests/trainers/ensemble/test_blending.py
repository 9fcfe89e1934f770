import numpy as np
from pytest import approx
from scipy.optimize import nnls

from rich_tables import SMALL_ENSEMBLE
from tercet.config.compose import Request
from tercet.runs.scheduler import train_trials
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import MAIN, Trial
from tercet.trainers.ensemble.blending import blend
from tercet.trainers.fits import create_fit
from tercet.trainers.losses import create_loss
from tercet.trainers.scoring import score


def noisy_styles(n_rows, deviations, seed=0):
    random = np.random.default_rng(seed)
    signal = random.normal(size=n_rows)
    outputs = np.array([signal + random.normal(0, deviation, n_rows) for deviation in deviations])
    return outputs[..., None], signal + random.normal(0, 0.3, n_rows)


def test_weights_are_those_of_non_negative_least_squares():
    outputs, y = noisy_styles(5000, [0.3, 0.5, 30])
    centre, weights = blend(create_loss("mse"), outputs, y, np.ones(5000), np.arange(5000) % 6)
    assert centre == approx(y.mean()) and weights[2] == 0
    assert weights == approx(nnls(outputs[..., 0].T - centre, y - centre)[0], abs=0.005)


def test_styles_that_know_nothing_get_no_weight():
    for seed in range(10):
        outputs, y = noisy_styles(300, [1, 1, 1], seed)
        assert not blend(create_loss("mse"), outputs, y[::-1], np.ones(300), np.arange(300) % 6)[1].any()


def test_a_few_separable_rows_do_not_make_the_model_sure():
    y = np.arange(60) % 2.0
    assert blend(create_loss("logistic"), (2 * y - 1)[None, :, None], y, np.ones(60), np.arange(60) % 2)[1].sum() < 1.11


def test_a_fits_methods_can_be_called_in_any_order():
    config = Request(["data=tips", *SMALL_ENSEMBLE]).config()
    dataset = TableCache().dataset(config)
    trial = Trial(config, dataset)
    train_trials([trial])
    progress, predictor = trial.progress[MAIN], trial.predictor(MAIN)
    scores = score(predictor, dataset)
    findings = create_fit(dataset, config.settings).findings(predictor, scores, progress)
    assert findings == trial.fits[MAIN].findings(predictor, scores, progress) and sum(findings["styles"].values()) > 0


def test_a_class_that_only_one_fold_has_does_not_count_against_the_members():
    y, folds = np.arange(600) % 2.0, np.arange(600) // 100
    outputs = 6 * np.eye(3)[y.astype(int)][None]
    y[-40:] = 2
    assert blend(create_loss("softmax"), outputs, y, np.ones(600), folds)[1].sum() > 0.8
