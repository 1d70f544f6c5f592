"""Row operations equal NumPy at every length around the vectors' own, and stay inside their row."""

import numba
import numpy as np

from pystruct_distro.kernels.products import add_scaled, argmax, dot, set_dense_row
from pystruct_distro.kernels.simd import padded


@numba.njit
def operate(x, M, out, other):
    set_dense_row(x, M, out)
    add_scaled(out, 2.0, other)
    return dot(out, other), argmax(out)


def test_every_row_length():
    rng = np.random.default_rng(0)
    for n in range(1, 215):
        x, M, other = (rng.standard_normal(shape, dtype=np.float32) for shape in (5, (5, n), n))
        room = np.full(n + 200, 99, dtype=np.float32)
        product, top = operate(x, padded(M), room[100:-100], other)

        expected = x @ M + 2 * other
        np.testing.assert_allclose(room[100:-100], expected, atol=1e-5)
        np.testing.assert_allclose(product, expected @ other, atol=1e-3)
        assert top == expected.argmax()
        assert (room[:100] == 99).all() and (room[-100:] == 99).all()


def test_padded_rows_are_whole_aligned_vectors():
    table = np.arange(51.0).reshape(3, 17)
    result = padded(table)
    np.testing.assert_array_equal(result, np.pad(table, ((0, 0), (0, 15))))
    assert result.dtype == np.float32 and result.ctypes.data % 64 == 0
