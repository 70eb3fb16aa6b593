"""How well predicted labels agree with true ones."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean


def scores_of(true: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    """Macro and micro F1, then the figures of each label that either side uses."""
    truths, guesses = Counter(true), Counter(predicted)
    hits = Counter(label for label, guess in zip(true, predicted, strict=True) if label == guess)
    f1 = {label: 2 * hits[label] / (truths[label] + guesses[label]) for label in sorted(truths | guesses)}
    scores = {"macro F1": fmean(f1.values()), "micro F1": hits.total() / len(true)}
    for label in f1:
        scores[f"F1 of {label}"] = f1[label]
        scores[f"precision of {label}"] = hits[label] / max(guesses[label], 1)
        scores[f"recall of {label}"] = hits[label] / max(truths[label], 1)
    return scores
