"""The likeliest path through a sequence of states (Viterbi, 1967)."""

import numpy as np


def best_path(gains: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The state at each step with the most `gains` (steps, states) and `moves` (to, from)."""
    total, origins = gains[0], []
    for gain in gains[1:]:
        options = total + moves
        origins.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain
    path = [int(total.argmax())]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def best_runs(gains: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best path where entering a state gains `entries`, from wherever, and staying gains 0.

    Both are (steps, states). Returns the state at each step, and the steps at which one is
    entered. A state may be entered again from itself, as a repeated note is.
    """
    entered, origins = np.empty(gains.shape, bool), np.empty(len(gains), np.int64)
    total = np.full(gains.shape[1], -1e9)
    total[0] = 0
    for step, (gain, entry, is_entered) in enumerate(zip(gains, entries, entered, strict=True)):
        origins[step] = origin = total.argmax()
        anew = entry + total[origin]
        np.greater(anew, total, out=is_entered)
        np.maximum(anew, total, out=total)
        total += gain
    entered[0] = True
    path, starts, state = np.empty(len(gains), np.int64), [], int(total.argmax())
    for step in range(len(gains) - 1, -1, -1):
        path[step] = state
        if entered[step, state]:
            starts.append(step)
            state = origins[step]
    return path, np.array(starts[::-1])
