"""Tells the wearer's voice from the others' on a worn microphone, by how loud it is.

The wearer's level, how far below it the others are, and the wearer's share of the talk are unknown. A posterior over a
grid of all three is updated by each row of speech. Its prior puts the wearer far above the noise floor, so a wearer
who has said nothing is not confused with the loudest of the others.
"""

import numpy as np

_WEARER_DB = np.arange(-110.0, 11.0, 2.0)[:, None, None]
_GAP_DB = np.array([10.0, 14.0, 18.0, 24.0, 32.0])[:, None]
_SHARE = np.array([0.03, 0.3, 0.6, 0.97])

_USUAL_SNR_DB, _SNR_STD_DB = 42.0, 11.0
_VOICE_STD_DB = 4.5  # the same for all, so that a single voice is placed by the prior alone
_ROW_WEIGHT = 0.4  # neighbouring rows are far from independent
_DECAY = 0.9995  # of the evidence, at each row of speech
_OUTLIER_DENSITY = 1e-3  # the density of a level that fits nobody


def no_evidence() -> np.ndarray:
    """The log-likelihood of each point of the grid before any speech."""
    return np.zeros((_WEARER_DB.size, _GAP_DB.size, _SHARE.size))


def posterior(evidence: np.ndarray, floor_db: float) -> np.ndarray:
    """The posterior over the (wearer level, gap, share) grid, from its log-likelihood and the noise floor in dB."""
    log_odds = evidence - 0.5 * ((_WEARER_DB - floor_db - _USUAL_SNR_DB) / _SNR_STD_DB) ** 2
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()


def wearer_level(belief: np.ndarray) -> float:
    """The expected level of the wearer's voice, in dB."""
    return float((belief * _WEARER_DB).sum())


def observed(evidence: np.ndarray, peak_db: float) -> np.ndarray:
    """The grid's log-likelihood, updated by one row of speech with this peak level in dB."""
    above = peak_db - _WEARER_DB
    density = _SHARE * _level_density(above) + (1 - _SHARE) * _level_density(above + _GAP_DB)
    return _DECAY * evidence + _ROW_WEIGHT * np.log(density + _OUTLIER_DENSITY)


def is_wearer(belief: np.ndarray, peaks_db: np.ndarray) -> np.ndarray:
    """For each peak level, whether speech so loud is the wearer's: 0 up to a chance of 20%, and 1 from 60%."""
    above = peaks_db[:, None, None] - _WEARER_DB[..., 0]
    wearer, others = (
        (density * (belief @ share)).sum(axis=(1, 2))
        for density, share in ((_level_density(above), _SHARE), (_level_density(above + _GAP_DB[:, 0]), 1 - _SHARE))
    )
    return np.interp(wearer / (wearer + others + 1e-30), [0.2, 0.6], [0, 1])


def _level_density(offset: np.ndarray) -> np.ndarray:
    """A density with a heavier tail on the quiet side, where words trail off."""
    scaled = offset / _VOICE_STD_DB
    return np.exp(np.where(scaled < -1, scaled + 0.5, -0.5 * scaled**2))
