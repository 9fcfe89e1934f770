"""Factorisations and norms. Small matrices stay with NumPy, which spares small runs the import of SciPy."""

import numpy as np
from numpy.typing import DTypeLike

from tercet.data_modules.table import Array

SMALL = 200
FLAT = {"float64": 1e-13, "float32": 1e-9}  # as fractions of the largest eigenvalue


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


def weighted_products(x: Array, row_weights: Array, intercept: bool) -> Array:
    """The rows' weighted cross-products in float64, with a last column of ones for an intercept."""
    root, d = np.sqrt(row_weights, dtype=np.float64), x.shape[1]
    x, products = x * root[:, None], np.empty((d + intercept,) * 2)
    products[:d, :d] = x.T @ x
    if intercept:
        products[d] = products[:, d] = np.append(root @ x, root @ root)
    return products


def eigen_directions(products: Array, dtype: DTypeLike) -> tuple[Array, Array, Array]:
    """Eigenvalues and vectors of cross-products scaled to a unit diagonal, and that scale.

    Values that are only the rounding error of rows in `dtype` become 0.
    """
    sizes = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    values, vectors = np.linalg.eigh(products / sizes / sizes[:, None])
    return np.where(values > FLAT[np.dtype(dtype).name] * values[-1], values, 0), vectors, sizes


def pseudo_inverse(products: Array, dtype: DTypeLike, flat_value: float = np.inf) -> Array:
    """`flat_value` stands in for eigenvalues of 0."""
    values, vectors, sizes = eigen_directions(products, dtype)
    root = vectors / np.sqrt(np.where(values > 0, values, flat_value)) / sizes[:, None]
    return np.asarray(root @ root.T)
