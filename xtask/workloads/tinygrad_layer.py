"""Runs one layer of a network on tinygrad's HIP backend, and checks it against NumPy."""

import os
from pathlib import Path

import numpy as np


def main() -> None:
    # tinygrad looks in /opt/rocm, unless these name the libraries before it is imported.
    hip = Path(os.environ["HIPTAPE_LIBRARY"])
    comgr = str(hip.with_name("libamd_comgr.so.3"))
    os.environ.update(DEV="HIP", HIP_PATH=str(hip), COMGR_PATH=comgr, COMGR_3_PATH=comgr)
    from tinygrad import Tensor

    inputs, weights = np.random.default_rng(1).standard_normal((2, 64, 64), np.float32)
    sums = (Tensor(inputs) @ Tensor(weights)).relu().sum(axis=1)
    np.testing.assert_allclose(sums.numpy(), (inputs @ weights).clip(0).sum(1), rtol=1e-4)
    print("the results agree with NumPy")


if __name__ == "__main__":
    main()
