import jax
import jax.numpy as jnp
import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.models.config import ModelConfig
from floorjax.sentiment.clips import MODALITIES, Clips, polarity
from floorjax.sentiment.conditions import corruptions, shifted
from floorjax.sentiment.config import Network, Stress
from floorjax.sentiment.model import Batch, JointLoss, outputs
from floorjax.sentiment.network import initial_params
from floorjax.transforms.masked import Masked

WIDTHS = (8, 16, 5)
LENGTHS = np.array([12, 9, 7, 1, 0], np.int32)


@pytest.fixture(scope="module", params=["concat", "gate", "attention"])
def predict(request):
    params = initial_params(request.param, Network(), WIDTHS, np.uint32(0))

    def run_model(clips, condition=None):
        return outputs(request.param, Network(), params, clips, [condition or shifted(clips, 0)])[0]

    return run_model


@pytest.fixture
def clips():
    """The second clip has no text, the third no audio or vision, and the last nothing at all."""
    rng = np.random.default_rng(0)
    masks = (rng.random((3, 5, 12)) < 0.8) & (np.arange(12) < LENGTHS[:, None])
    masks[0, 1] = masks[1:, 2] = False
    values = (rng.normal(size=(5, 12, width)).astype(jnp.bfloat16) for width in WIDTHS)
    streams = dict(zip(MODALITIES, map(Masked, values, masks), strict=True))
    return Clips(np.array(list("abcde")), streams, LENGTHS, np.float32([-2, 0, 1, 3, 1]))


def filled(clips, value, where):
    return clips.with_streams(
        {
            name: Masked(np.where(where[..., index, None], value, values).astype(values.dtype), mask)
            for index, (name, (values, mask)) in enumerate(clips.streams.items())
        }
    )


def test_values_under_a_mask_cannot_change_an_output(predict, clips):
    condition = corruptions(clips, Stress())["all 30%"]
    for value in (np.nan, np.inf, 1e4):
        np.testing.assert_array_equal(predict(filled(clips, value, ~clips.observed)), predict(clips))
        np.testing.assert_array_equal(
            predict(filled(clips, value, condition.dropped), condition), predict(clips, condition)
        )
    for modality in np.eye(3, dtype=bool):
        assert (predict(filled(clips, 3, clips.observed & modality))[0] != predict(clips)[0]).all()


def test_missing_modalities_and_a_batch_of_one_give_the_same_finite_outputs(predict, clips):
    together = predict(clips)
    assert np.isfinite(together).all()
    for index in range(len(clips)):
        np.testing.assert_allclose(predict(clips.take(np.array([index])))[0], together[index], atol=1e-6)


def test_padding_changes_nothing(predict, clips):
    short = clips.take(np.arange(1, 5))
    cut = short.with_streams(jax.tree.map(lambda array: array[:, :9], dict(short.streams)))
    np.testing.assert_allclose(predict(cut), predict(short), atol=1e-5)


def test_a_shift_after_the_projection_equals_one_of_the_inputs(predict, clips):
    condition = shifted(clips, 2)
    rows = np.arange(len(clips))[:, None], condition.sources
    moved = clips.with_streams({name: Masked(*(x[rows] for x in clips.streams[name])) for name in ("audio", "vision")})
    np.testing.assert_allclose(predict(clips, condition), predict(moved), atol=1e-6)
    assert np.abs(predict(moved) - predict(clips)).max() > 1e-4


def test_the_loss_is_cross_entropy_and_absolute_error_over_real_clips(clips):
    network, real = Network(dropout=0), np.array([True, True, True, False, True])
    params = initial_params("concat", Network(), WIDTHS, np.uint32(0))
    batch = Batch(
        streams=clips.streams,
        lengths=clips.lengths,
        labels=clips.labels,
        polarities=polarity(clips.labels),
        loss_mask=real,
    )
    terms = jax.jit(JointLoss("concat", network))(params, None, batch, jax.random.key(0))
    (found,) = outputs("concat", Network(), params, clips, [shifted(clips, 0)])
    probabilities = np.exp(found[:, :3]) / np.exp(found[:, :3]).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        terms["polarity"], [-np.log(probabilities[range(5), [0, 1, 2, 2, 2]])[real].sum(), 4], 1e-5
    )
    np.testing.assert_allclose(terms["intensity"], [np.abs(found[:, 3] - clips.labels)[real].sum(), 4], 1e-5)


@pytest.mark.parametrize("field", ["trunk", "branch"])
def test_a_floor_config_that_names_a_bidirectional_layer_is_refused(field):
    with pytest.raises(FloorjaxError, match="bidirectional layer reads the future"):
        ModelConfig().changed({field: "bigru"})
