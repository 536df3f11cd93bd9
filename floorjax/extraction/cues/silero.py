"""Silero VAD's 16 kHz network in NumPy.

Its ONNX graph takes one frame a call. Here a whole row goes through the convolutions at once, in a third of the time.
"""

import math

import numpy as np

from floorjax.extraction.cues.weights import SILERO, weights_path
from floorjax.features.cues import sigmoid

FRAME_SAMPLES = 576
_UNITS = 128
# Where each float32 array starts in the file, and its shape. The file's digest is checked, so these cannot move.
_CONVOLUTIONS = (  # kernel, bias, stride
    ((1280249, (128, 129, 3)), (1478516, (128,)), 1),
    ((1479163, (64, 128, 3)), (1577589, (64,)), 2),
    ((1577979, (64, 64, 3)), (1627253, (64,)), 2),
    ((1627644, (128, 64, 3)), (1726071, (128,)), 1),
)
_LSTM_KERNELS = (1726701, (4 * _UNITS, _UNITS)), (1988963, (4 * _UNITS, _UNITS))  # for the input and the state
_LSTM_BIASES = (2251214, (4 * _UNITS,)), (2253369, (4 * _UNITS,))
_READOUT = (2255538, (_UNITS,)), (2256158, (1,))
# Four half-overlapping windows of a frame, which is mirrored at its end.
_WINDOWS = np.pad(np.arange(FRAME_SAMPLES), (0, 64), "reflect")[128 * np.arange(4)[:, None] + np.arange(256)]
_TAPER = np.hanning(257)[:-1].astype(np.float32)


class Silero:
    """Silero's voice activity detector: a spectrum, four convolutions, and an LSTM from frame to frame."""

    def __init__(self) -> None:
        content = weights_path(SILERO).read_bytes()

        def array(offset: int, shape: tuple[int, ...]) -> np.ndarray:
            return np.frombuffer(content, "<f4", math.prod(shape), offset).reshape(shape).T.copy()

        self._convolutions = [(array(*kernel), array(*bias), stride) for kernel, bias, stride in _CONVOLUTIONS]
        self._input_kernel, self._state_kernel = (array(*kernel) for kernel in _LSTM_KERNELS)
        self._gate_bias = sum(array(*bias) for bias in _LSTM_BIASES)
        self._readout, self._readout_bias = (array(*part) for part in _READOUT)

    @staticmethod
    def initial_state(signals: int) -> np.ndarray:
        """(2, signals, 128) zeros: the LSTM's hidden state and cell before any sound."""
        return np.zeros((2, signals, _UNITS), np.float32)

    def __call__(self, frames: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (signals, frames, FRAME_SAMPLES) to (signals, frames) probabilities of speech, and the next state."""
        features = np.abs(np.fft.rfft(frames.reshape(-1, FRAME_SAMPLES)[:, _WINDOWS] * _TAPER))
        for kernel, bias, stride in self._convolutions:
            features = np.maximum(_convolved(features, kernel, stride) + bias, 0)
        projected = features.reshape(*frames.shape[:2], -1).swapaxes(0, 1) @ self._input_kernel + self._gate_bias
        (hidden, cell), outputs = state, []
        for inputs in projected:
            gates = (inputs + hidden @ self._state_kernel).reshape(-1, 4, _UNITS).swapaxes(0, 1)
            input_gate, forget_gate, _, output_gate = sigmoid(gates)
            cell = forget_gate * cell + input_gate * np.tanh(gates[2])
            outputs.append(hidden := output_gate * np.tanh(cell))
        return sigmoid(np.maximum(outputs, 0) @ self._readout + self._readout_bias).T, np.array([hidden, cell])


def _convolved(features: np.ndarray, kernel: np.ndarray, stride: int) -> np.ndarray:
    """(batch, steps, channels), zero-padded, with a (3, channels, outputs) kernel."""
    batch, steps, channels = features.shape
    padded = np.zeros((batch, steps + 2, channels), np.float32)
    padded[:, 1:-1] = features
    taps = padded[:, np.arange(0, steps, stride)[:, None] + np.arange(3)]
    # A stack of small products, since BLAS would spread one large product over threads that then spin.
    return taps.reshape(batch, -1, 3 * channels) @ kernel.reshape(3 * channels, -1)
