"""Each variant's training config, with parameter counts matched."""

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.objective import count_params, param_shapes
from floorjax.runs.config import RunConfig
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import StudyConfig, Variant

MATCH_TOLERANCE = 0.02


def variant_configs(study: StudyConfig, data: PreparedDataset) -> dict[str, RunConfig]:
    """Each variant's whole config, by name."""
    configs = {variant.name: _changed(study, variant) for variant in study.variants}
    if study.headline in configs and not configs[study.headline].model.inputs.tracks:
        raise FloorjaxError(f"variant {study.headline}: reads no tracks, so it cannot be the headline")
    matched = [variant.name for variant in study.variants if variant.matched or study.match_every_arm]
    wanted = set(study.only or configs)
    for name in wanted:
        pipeline = InputPipeline(
            data, configs[name].model.inputs
        )  # a missing stream stops the study before anything is trained
        if study.analysis == "person_set" and "tracks" in pipeline.streams:
            pipeline.require_known_people("the study's counterfactuals and losses")
    if wanted.isdisjoint(matched):
        return configs
    sizes = {name: _size(configs[name], data) for name in matched}
    target = max(sizes.values())
    for name in (name for name in matched if sizes[name] < target):
        hidden = configs[name].model.branch_hidden
        per_unit = _size(configs[name].changed({"model.branch_hidden": hidden + 1}), data) - sizes[name]
        units = round((target - sizes[name]) / per_unit)
        if abs(sizes[name] + units * per_unit - target) > MATCH_TOLERANCE * target:
            raise FloorjaxError(f"variant {name}: cannot be sized to within 2% of {target} parameters; widen the model")
        configs[name] = configs[name].changed({"model.branch_hidden": hidden + units})
    return configs


def stage_config(study: StudyConfig, name: str) -> RunConfig:
    """The whole config of a pre-training stage."""
    stage = next(stage for stage in study.stages if stage.name == name)
    return study.base.changed({"optimiser.epochs": study.pretraining_epochs, "freeze_start": False, **stage.changes})


def _changed(study: StudyConfig, variant: Variant) -> RunConfig:
    with error_context(f"variant {variant.name}"):
        config = study.base.changed(variant.changes)
    # With no branch there would be nothing to resize, or to train beside a frozen start.
    needs_branch = variant.matched or study.match_every_arm or config.freeze_start
    return config.changed({"model.branch": "feedforward"}) if needs_branch and config.model.branch == "none" else config


def _size(config: RunConfig, data: PreparedDataset) -> int:
    return count_params(param_shapes(config.model, InputPipeline(data, config.model.inputs).shapes))
