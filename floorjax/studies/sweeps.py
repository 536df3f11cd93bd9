"""A sweep: more variants of a study, one for each combination of some fields' values."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.base.errors import FloorjaxError
from floorjax.base.hashing import hash_value
from floorjax.runs.config import RunConfig
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.variants import is_resized, stage_config, variant_configs

MAX_COMBINATIONS = 200


def parse_sweep(flags: Sequence[str]) -> dict[str, list[str]]:
    """From flags such as model.width=32,64."""
    sweep: dict[str, list[str]] = {}
    for flag in flags:
        name, _, values = flag.partition("=")
        if not values:
            raise FloorjaxError(f"--sweep={flag} is not FIELD=VALUE,VALUE,...")
        sweep.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return sweep


def swept(study: StudyConfig, sweep: Mapping[str, Sequence[Any]], data: PreparedDataset) -> StudyConfig:
    """Adds the combinations to the variants in `only`, or else to the headline variant, or else to all.

    Each new variant is compared with the one that it comes from, and none repeats that one's own values.
    """
    paths = [study.base.path_of(name.removeprefix("base.")) for name in sweep]
    if "seed" in paths:
        raise FloorjaxError("seeds are not swept; list them with --seeds")
    if study.score_on_test and data.names("test"):
        raise FloorjaxError(
            "this study trains on dev, so a sweep could only be tuned on test; sweep in a folder of its own, with "
            "--score_on_test=false --selection=dev"
        )
    combinations = list(itertools.islice(itertools.product(*sweep.values()), MAX_COMBINATIONS + 1))
    if len(combinations) > MAX_COMBINATIONS:
        raise FloorjaxError(f"the sweep has more than {MAX_COMBINATIONS} combinations")
    study = study.with_whole_paths()
    variants, stages = ({each.name: each for each in group} for group in (study.variants, study.stages))
    originals = list(study.only or ([study.headline] if study.headline in variants else variants))
    comparisons, configs = dict.fromkeys(study.comparisons), variant_configs(study, data)
    for name, values in itertools.product(originals, combinations):
        original, changes = variants[name], dict(zip(paths, values, strict=True))
        config = study.base.changed(original.changes | changes)
        if config == study.base.changed(original.changes):
            continue
        # As they were parsed, so that 1e-3 and 0.001 name the same variant.
        changes = {path: config.flat(path.partition(".")[0])[path] for path in paths}
        start = original.start
        if start and (shared := {path: x for path, x in changes.items() if _shapes(stage_config(study, start), path)}):
            start = _name(start, shared)
            stages[start] = Variant(name=start, changes=stages[original.start].changes | shared)
        # It keeps the branch that matching gave the original, so that only the swept fields differ.
        sized = {f"model.{key}": getattr(configs[name].model, key) for key in ("branch", "branch_hidden")}
        new, own = _name(name, changes), original.changes | (sized if is_resized(study, original) else {}) | changes
        variants[new], comparisons[new, name] = Variant(name=new, changes=own, start=start), None
    added = list(variants)[len(study.variants) :]
    return study.changed(
        {
            "variants": [variant.plain() for variant in variants.values()],
            "stages": [stage.plain() for stage in stages.values()],
            "comparisons": list(comparisons),
            "only": [*study.only, *added] if study.only else [],
        }
    )


def _shapes(stage: RunConfig, path: str) -> bool:
    """Whether the field decides the layers that a variant takes over from this pre-training."""
    if path.startswith("model.inputs."):
        return path.rpartition(".")[2] in stage.model.inputs.by_role()
    return path.startswith("model.") and not path.startswith(("model.branch", "model.track_features"))


def _name(original: str, changes: Mapping[str, Any]) -> str:
    words = "".join(f"-{path.rpartition('.')[2]}_{value}" for path, value in changes.items())
    name = re.sub(r"[^a-z0-9_-]", "_", (original + words).lower())
    return name if len(name) <= 63 else f"{name[:54]}-{hash_value(name)[:8]}"
