"""Random keys from positions. Unlike a library's generator, the values never change with its version."""

import numpy as np

TRAINING, SCORING, SAMPLING, BLOCK_ORDER, WINDOW_ORDER, SHARDING = range(6)
"""What a key is for. Given after the seed, it keeps each use independent of the others."""


def keys(*words: int | np.ndarray) -> np.ndarray:
    """A well-mixed int64 for each combination of the words, which broadcast against each other."""
    state = np.zeros(1, np.uint64)
    for word in words:  # one round of SplitMix64 for each
        state = state + np.asarray(word % 2**64 if isinstance(word, int) else word).astype(np.uint64)
        state = state + np.uint64(0x9E37_79B9_7F4A_7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58_476D_1CE4_E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D0_49BB_1331_11EB)
        state = state ^ (state >> np.uint64(31))
    return state.view(np.int64)


def permutation(count: int, *words: int) -> np.ndarray:
    return np.argsort(keys(*words, np.arange(count)))
