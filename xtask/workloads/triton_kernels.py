"""Runs a Triton softmax and matrix product on the GPU, and checks both against NumPy.

Triton normally asks PyTorch for its device and memory. Here they come from HIP directly.
"""

import ctypes
import sys
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

HIP = ctypes.CDLL("libamdhip64.so")
MEMCPY_DEFAULT = 4


def check(result: int) -> None:
    if result != 0:
        sys.exit(f"HIP returned error {result}")


class Driver(HIPDriver):  # type: ignore[misc]
    """Triton's driver, on the first GPU's null stream."""

    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0


class DeviceArray:
    """A copy of an array in device memory."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values.copy()
        self.dtype = values.dtype
        self.address = ctypes.c_void_p()
        self.size = ctypes.c_size_t(values.nbytes)
        check(HIP.hipMalloc(ctypes.byref(self.address), self.size))
        check(HIP.hipMemcpy(self.address, self.values.ctypes, self.size, MEMCPY_DEFAULT))

    def data_ptr(self) -> int | None:
        return self.address.value

    def download(self) -> NDArray[Any]:
        check(HIP.hipMemcpy(self.values.ctypes, self.address, self.size, MEMCPY_DEFAULT))
        return self.values


@triton.jit  # type: ignore[untyped-decorator]
def softmax(source: tl.tensor, target: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + at, powers / tl.sum(powers, axis=0), mask=columns < width)


@triton.jit  # type: ignore[untyped-decorator]
def product(
    left: tl.tensor, right: tl.tensor, target: tl.tensor, size: tl.constexpr, tile: tl.constexpr
) -> None:
    rows = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    columns = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, tile):
        inner = start + tl.arange(0, tile)
        left_tile = tl.load(left + rows * size + inner[None, :])
        total = tl.dot(left_tile, tl.load(right + inner[:, None] * size + columns), total)
    tl.store(target + rows * size + columns, total)


def main() -> None:
    triton.runtime.driver.set_active(Driver())
    random = np.random.default_rng(1)

    rows = random.standard_normal((37, 781), np.float32)
    result = DeviceArray(np.zeros_like(rows))
    softmax[(len(rows),)](DeviceArray(rows), result, rows.shape[1], block=1024)
    powers = np.exp(rows)
    np.testing.assert_allclose(result.download(), powers / powers.sum(1, keepdims=True), rtol=1e-5)

    left, right = random.standard_normal((2, 128, 128)).astype(np.float16)
    result = DeviceArray(np.zeros(left.shape, np.float32))
    product[(2, 2)](DeviceArray(left), DeviceArray(right), result, size=128, tile=64)
    np.testing.assert_allclose(result.download(), left.astype(float) @ right, atol=1e-3)
    print("softmax and dot agree with NumPy")


if __name__ == "__main__":
    main()
