"""Each variant's training config, with supervision and parameter counts matched."""

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.features.cues import ANNOTATED
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.config import NO_BRANCH
from floorjax.models.objective import count_params, param_shapes
from floorjax.runs.config import RunConfig
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import stream_names
from floorjax.studies.config import StudyConfig, Variant

MATCH_TOLERANCE = 0.02


def variant_configs(study: StudyConfig, data: PreparedDataset) -> dict[str, RunConfig]:
    """Each variant's whole config, by name."""
    configs = {variant.name: _changed(study, variant) for variant in study.variants}
    if study.headline in configs and not configs[study.headline].model.inputs.tracks:
        raise FloorjaxError(f"variant {study.headline}: reads no tracks, so it cannot be the headline")
    if study.teach_every_arm:
        configs = _taught_alike(configs)
    wanted = set(study.only or configs)
    for name in wanted:
        # A missing stream stops the study here, before anything is trained.
        pipeline = InputPipeline(data, configs[name].model.inputs)
        if study.analysis == "person_set" and "tracks" in pipeline.streams:
            pipeline.require_known_people("the study's counterfactuals and losses")
    # Variants that are not asked for may read streams that the data still lacks.
    present = {*stream_names(data), *ANNOTATED}
    usable = [x for x in study.variants if present.issuperset(configs[x.name].model.inputs.by_role().values())]
    resized = [variant.name for variant in usable if is_resized(study, variant)]
    if wanted.isdisjoint(resized):
        return configs
    marked = [variant.name for variant in usable if variant.matched]
    target = max(_size(configs[name], data) for name in marked or resized)
    return configs | {name: _grown(name, configs[name], target, data) for name in resized}


def is_resized(study: StudyConfig, variant: Variant) -> bool:
    """Whether the study chooses the variant's branch_hidden. Unless it is marked `matched`, one of its own is kept."""
    has_own = any(study.base.path_of(key) == "model.branch_hidden" for key in variant.changes)
    return variant.matched or (study.match_every_arm and not has_own)


def stage_config(study: StudyConfig, name: str) -> RunConfig:
    """The whole config of a pre-training stage."""
    stage = next(stage for stage in study.stages if stage.name == name)
    return study.base.changed({"optimiser.epochs": study.pretraining_epochs, "freeze_start": False, **stage.changes})


def _changed(study: StudyConfig, variant: Variant) -> RunConfig:
    with error_context(f"variant {variant.name}"):
        config = study.base.changed(variant.changes)
    # With no branch there would be nothing to resize, to teach, or to train beside a frozen start.
    needs_branch = variant.matched or study.match_every_arm or study.teach_every_arm or config.freeze_start
    return config.changed({"branch": "feedforward"}) if needs_branch and config.model.branch == NO_BRANCH else config


def _taught_alike(configs: dict[str, RunConfig]) -> dict[str, RunConfig]:
    """Gives each variant that is taught addressees, and each that has no tracks to be taught on, the same pooled loss.

    Its weight is that of the first such variant, so that a variant which is added later changes no other.
    """
    taught = [config.loss.addressee for config in configs.values() if config.model.inputs.tracks]
    weight = next(filter(None, taught), 0)
    own = {name: x.loss.addressee if x.model.inputs.tracks else weight for name, x in configs.items()}
    return {
        name: config.changed({"model.addressed_head": True, "loss.wearer_addressed": own[name]})
        if own[name] and not config.loss.wearer_addressed
        else config
        for name, config in configs.items()
    }


def _grown(name: str, config: RunConfig, target: int, data: PreparedDataset) -> RunConfig:
    if (size := _size(config, data)) >= target:
        return config
    hidden = config.model.branch_hidden
    per_unit = _size(config.changed({"model.branch_hidden": hidden + 1}), data) - size
    units = round((target - size) / per_unit)
    if abs(size + units * per_unit - target) > MATCH_TOLERANCE * target:
        raise FloorjaxError(f"variant {name}: cannot be sized to within 2% of {target} parameters; widen the model")
    return config.changed({"model.branch_hidden": hidden + units})


def _size(config: RunConfig, data: PreparedDataset) -> int:
    return count_params(param_shapes(config.model, InputPipeline(data, config.model.inputs).shapes))
