"""Factorisations and norms. Small matrices stay with NumPy, which spares small runs the import of SciPy."""

import numpy as np

from tercet.data_modules.table import Array

SMALL = 200


def triangular_factor(table: Array) -> Array:
    """R of a QR factorisation. The recursive LAPACK routine is several times faster than NumPy's on tall tables."""
    if table.size < 2**16:
        return np.asarray(np.linalg.qr(table, mode="r"))
    from scipy.linalg.lapack import dgeqrt

    factored = dgeqrt(min(32, *table.shape), table, overwrite_a=True)[0]
    return np.asarray(np.triu(factored[: table.shape[1]]))


def invert_triangle(upper: Array) -> Array:
    """The diagonal must have no zero."""
    if len(upper) <= SMALL:
        return np.linalg.inv(upper)
    from scipy.linalg.lapack import dtrtri

    inverse: Array = dtrtri(upper)[0]
    return inverse


def spectral_norm(matrix: Array, tolerance: float = 1e-3) -> float:
    """The largest singular value; of a large matrix, to within the square of `tolerance`."""
    if min(matrix.shape) <= SMALL:
        return float(np.linalg.norm(matrix, 2)) if matrix.size else 0.0
    from scipy.sparse.linalg import svds

    matrix = matrix if matrix.flags.forc else matrix.copy("K")  # BLAS would copy it for every product
    start = np.random.default_rng(0).standard_normal(min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, tol=tolerance, return_singular_vectors=False)[0])


def condition_of_triangle(upper: Array) -> float:
    """Roughly."""
    return spectral_norm(upper, 0.3) * spectral_norm(invert_triangle(upper), 0.3)
