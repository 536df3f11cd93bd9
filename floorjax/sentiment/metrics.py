"""Clip metrics, from counts that add up over source videos, so that a bootstrap draw is one matrix product."""

import numpy as np

from floorjax.sentiment.clips import MAX_INTENSITY, POLARITIES, polarity
from floorjax.stats.ratios import ratio


def clip_metrics(
    outputs: np.ndarray, labels: np.ndarray, draws: np.ndarray | None = None, clusters: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Computes each metric as a (draws,) array, from (clips, 4) outputs: three logits and an intensity.

    `draws` (draws, clusters) counts how often each cluster is drawn, and `clusters` has each clip's. Without them
    there is one draw, the sample itself. MMSA's metrics come from the intensity; has0 counts neutral as positive, and
    non0 leaves neutral clips out.
    """
    draws = np.ones((1, 1)) if draws is None else draws
    clusters = np.zeros(len(labels), int) if clusters is None else clusters
    prediction, truth = outputs[:, -1].astype(float), labels.astype(float)

    def total(*columns: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(clusters, column, draws.shape[1]) for column in columns]) @ draws.T

    def confusion(true: np.ndarray, predicted: np.ndarray, classes: int, kept: np.ndarray | bool = True) -> np.ndarray:
        cells = (kept & (true * classes + predicted == cell) for cell in range(classes**2))
        return total(*cells).reshape(classes, classes, -1)

    three = confusion(polarity(truth), outputs[:, :-1].argmax(axis=1), len(POLARITIES))
    has0, non0 = confusion(truth >= 0, prediction >= 0, 2), confusion(truth > 0, prediction > 0, 2, truth != 0)
    level, true_level = (x.clip(-MAX_INTENSITY, MAX_INTENSITY).round() for x in (prediction, truth))
    count, error, same_level = total(np.ones(len(truth)), np.abs(prediction - truth), level == true_level)
    x, y = prediction - prediction[0], truth - truth[0]  # so that a constant has exactly no variance
    mean_x, mean_y, xx, yy, xy = ratio(total(x, y, x * x, y * y, x * y), count)
    variances = np.maximum(xx - mean_x**2 - 1e-12 * xx, 0) * np.maximum(yy - mean_y**2 - 1e-12 * yy, 0)
    return {
        "accuracy": _accuracy(three),
        "macro_f1": _f1(three, weighted=False),
        "weighted_f1": _f1(three, weighted=True),
        "mae": ratio(error, count),
        "pearson": ratio(xy - mean_x * mean_y, np.sqrt(variances)).clip(-1, 1),
        "has0_acc2": _accuracy(has0),
        "has0_f1": _f1(has0, weighted=True),
        "non0_acc2": _accuracy(non0),
        "non0_f1": _f1(non0, weighted=True),
        "acc7": ratio(same_level, count),
    }


def _accuracy(confusion: np.ndarray) -> np.ndarray:
    return ratio(confusion.trace(), confusion.sum(axis=(0, 1)))


def _f1(confusion: np.ndarray, weighted: bool) -> np.ndarray:
    """As in scikit-learn, the macro mean is over the classes that occur among the labels or the predictions."""
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    weights = true if weighted else true + predicted > 0
    by_class = 2 * confusion.diagonal().T / np.maximum(true + predicted, 1)
    return ratio((weights * by_class).sum(axis=0), weights.sum(axis=0))
