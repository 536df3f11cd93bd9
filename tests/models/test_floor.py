import importlib
import pkgutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import floorjax.configs
from floorjax.configs import miniroad
from floorjax.models.config import ModelConfig
from floorjax.models.objective import count_params, param_shapes
from floorjax.models.trunks import GruTrunk
from floorjax.runs.pretrain import Pretraining
from floorjax.studies.config import StudyConfig

SIZES = {"width": 8, "embed_width": 8, "branch_width": 8, "branch_hidden": 8, "memory_rows": 0, "dropout": 0}


def shipped_models():
    """Each architecture in any config for any corpus, made narrow."""
    runs = []
    for name in (each.name for each in pkgutil.iter_modules(floorjax.configs.__path__) if each.name[0] != "_"):
        for corpus in ("ami", "simulated", "easycom", "ego4d", "egospeak", "rttm"):
            config = importlib.import_module(f"floorjax.configs.{name}").get_config(corpus)
            if isinstance(config, StudyConfig):
                runs += [config.base.changed(variant.changes) for variant in config.variants]
            else:
                runs += [config.speech, config.faces] if isinstance(config, Pretraining) else [config]
    models = {ModelConfig(fusion="last-layer", trunk="mlp", branch="feedforward")}
    for run in runs:
        same = {f"inputs.{role}": role for role in run.model.inputs.by_role()}
        same |= {"readout_width": min(run.model.readout_width, 8), "token_width": 4}
        models.add(run.model.changed(SIZES | same))
    return sorted(models, key=repr)


def leaks(model):
    before, future = model(), model.draw(12)
    for cutoff in (1, 5, 11):
        spliced = jax.tree.map(lambda a, b: np.concatenate([a[:, :cutoff], b[:, cutoff:]], 1), model.inputs, future)  # noqa: B023
        after = model(**spliced)
        assert not np.array_equal(before[:, cutoff:], after[:, cutoff:])
        if not np.array_equal(before[:, :cutoff], after[:, :cutoff]):
            return True
    return False


@pytest.mark.parametrize("config", shipped_models(), ids=lambda x: f"{x.trunk}-{x.branch}-{x.readout}")
def test_no_shipped_model_reads_past_its_cutoff_or_under_a_mask(bench, config):
    model = bench(config)
    assert not leaks(model)
    hidden = {role: x._replace(values=x.values.copy()) for role, x in model.inputs.items()}
    for stream in hidden.values():
        stream.values[~stream.mask] = np.nan
    np.testing.assert_array_equal(model(**hidden), model())


def test_the_check_finds_a_model_that_runs_backwards(
    bench,
):
    @floorjax.register_trunk("backwards")
    class Backwards(GruTrunk):
        def __call__(self, inputs, state, training):
            outputs, state = super().__call__(jnp.flip(inputs, 1), state)
            return jnp.flip(outputs, 1), state

    assert leaks(bench(ModelConfig(width=7, trunk="backwards")))


def test_miniroad_has_its_published_size():
    # Linear and norm; PyTorch's GRU less the two bias vectors that it holds twice; ten futures; the classifier.
    by_hand = (7168 + 1 + 2) * 2048 + 3 * 1024 * (2048 + 1024) + 4 * 1024 + 1025 * 10 * 1024 + 1025 * 3
    shapes = param_shapes(miniroad.get_config("egospeak").model, {"state": (2048,), "audio": (10, 512)})
    assert count_params(shapes) == by_hand == pytest.approx(34.6e6, abs=5e4)
