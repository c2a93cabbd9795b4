"""compare.py CHECKPOINT NPZ: the second holds the first's tensors, with floats as float16."""

import sys

import numpy as np
from safetensors.numpy import load_file

if __name__ == "__main__":
    original, converted = load_file(sys.argv[1]), np.load(sys.argv[2])
    assert original.keys() == converted.keys()
    for name, x in original.items():
        expected = x.astype("f2") if x.dtype.kind == "f" else x
        np.testing.assert_array_equal(converted[name], expected, name, strict=True)
    print(f"All {len(original)} tensors were converted as NumPy converts them.")
