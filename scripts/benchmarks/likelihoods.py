"""Linear models without a closed form, beside their peers at about the same precision."""

import warnings

import numpy as np

from benchmarks import inputs
from benchmarks.measure import call, report

LOGISTIC_SHAPES = [(1000, 20), (20_000, 20), (500_000, 50), (20_000, 300), (50_000, 1000)]


def side_by_side(work, ours, peers, x, y):
    """Also says how far the coefficients are apart."""
    timing = call(lambda: ours.fit(x, y))
    for peer in peers:
        report(work, timing, type(peer).__name__, call(lambda peer=peer: peer.fit(x, y)))
        by_class = peer.coef_ - peer.coef_[0] if len(np.atleast_2d(peer.coef_)) > 1 else peer.coef_
        print(f"    the coefficients differ by at most {np.abs(ours.coef_ - by_class).max():.1g}")


def likelihoods():
    """Poisson, lasso and logistic estimators, in memory and warm"""
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LassoCV, LogisticRegression, PoissonRegressor

    from tercet import Classifier, Regressor

    warnings.simplefilter("ignore")
    x, signal, random = inputs.with_signal(1_000_000, 50)
    peers = [
        GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-8),
        PoissonRegressor(alpha=0, tol=1e-8),
    ]
    side_by_side("Poisson on 1,000,000 x 50", Regressor(loss="poisson"), peers, x, random.poisson(np.exp(signal / 2)))
    y = x[:, :10].sum(axis=1) + random.standard_normal(len(x))
    side_by_side("cross-validated lasso on 1,000,000 x 50", Regressor(l1="auto"), [LassoCV()], x, y)

    peers = [LogisticRegression(C=np.inf, tol=1e-8, max_iter=10_000)]
    for n_rows, n_columns in LOGISTIC_SHAPES:
        x, signal, random = inputs.with_signal(n_rows, n_columns)
        y = signal + random.logistic(size=n_rows) > 0
        side_by_side(f"logistic on {n_rows:,} x {n_columns:,}", Classifier(), peers, x, y)
    for n_rows, n_columns, n_classes in [(100_000, 50, 10), (30_000, 500, 2)]:
        work = f"{n_classes} classes on correlated {n_rows:,} x {n_columns}"
        side_by_side(work, Classifier(), peers, *inputs.correlated_classes(n_rows, n_columns, n_classes))
