"""Small synthetic data sets for the example `train`."""

import gzip
import struct

import numpy as np


def idx(x, shape=None):
    header = struct.pack(f">{1 + x.ndim}I", 0x800 + x.ndim, *shape or x.shape)
    return gzip.compress(header + x.astype(np.uint8).tobytes(), 1)


def write_examples(folder, counts):
    """An image is noise, with a bright row that tells its class."""
    random = np.random.default_rng(0)
    for part, count in zip(["train", "t10k"], counts, strict=True):
        labels, images = random.integers(10, size=count), random.integers(128, size=(count, 28, 28))
        images[np.arange(count), 4 + 2 * labels] = 255
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(idx(images))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(idx(labels))
