"""Multiplies two 64 x 64 matrices with CuPy, and checks the product against NumPy."""

import cupy
import numpy as np


def main() -> None:
    left, right = np.random.default_rng(1).standard_normal((2, 64, 64), np.float32)
    product = cupy.asarray(left) @ cupy.asarray(right)
    np.testing.assert_allclose(product.get(), left @ right, atol=1e-4)
    print("the results agree with NumPy")


if __name__ == "__main__":
    main()
