"""A sweep: more variants of a study, one for each combination of some fields' values."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.base.errors import FloorjaxError
from floorjax.base.hashing import hash_value
from floorjax.studies.config import StudyConfig, Variant

MAX_COMBINATIONS = 200
# A model field that starts otherwise belongs to the layers that a variant takes over from its pre-training.
_NOT_PRETRAINED = ("model.branch", "model.track_features", "model.inputs.")


def parse_sweep(flags: Sequence[str]) -> dict[str, list[str]]:
    """From flags such as model.width=32,64."""
    sweep: dict[str, list[str]] = {}
    for flag in flags:
        name, _, values = flag.partition("=")
        if not values:
            raise FloorjaxError(f"--sweep={flag} is not FIELD=VALUE,VALUE,...")
        sweep.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return sweep


def swept(study: StudyConfig, sweep: Mapping[str, Sequence[Any]]) -> StudyConfig:
    """Adds the combinations to the variants in `only`, or else to the headline variant, or else to all.

    Each new variant is compared with the one that it comes from, and none repeats that one's own values.
    """
    paths = [study.base.path_of(name.removeprefix("base.")) for name in sweep]
    if "seed" in paths:
        raise FloorjaxError("seeds are not swept; list them with --seeds")
    combinations = list(itertools.islice(itertools.product(*sweep.values()), MAX_COMBINATIONS + 1))
    if len(combinations) > MAX_COMBINATIONS:
        raise FloorjaxError(f"the sweep has more than {MAX_COMBINATIONS} combinations")
    study = study.with_whole_paths()
    variants, stages = ({each.name: each for each in group} for group in (study.variants, study.stages))
    originals = list(study.only or ([study.headline] if study.headline in variants else variants))
    comparisons = dict.fromkeys(study.comparisons)
    for name, values in itertools.product(originals, combinations):
        original, changes = variants[name], dict(zip(paths, values, strict=True))
        config = study.base.changed(original.changes | changes)
        if config == study.base.changed(original.changes):
            continue
        # As they were parsed, so that 1e-3 and 0.001 name the same variant.
        changes = {path: config.flat(path.partition(".")[0])[path] for path in paths}
        shared = {
            path: x for path, x in changes.items() if path.startswith("model.") and not path.startswith(_NOT_PRETRAINED)
        }
        start = original.start
        if start and shared:
            start = _name(start, shared)
            stages[start] = Variant(name=start, changes=stages[original.start].changes | shared)
        new = _name(name, changes)
        variants[new], comparisons[new, name] = Variant(name=new, changes=original.changes | changes, start=start), None
    added = list(variants)[len(study.variants) :]
    return study.changed(
        {
            "variants": [variant.plain() for variant in variants.values()],
            "stages": [stage.plain() for stage in stages.values()],
            "comparisons": list(comparisons),
            "only": [*study.only, *added] if study.only else [],
        }
    )


def _name(original: str, changes: Mapping[str, Any]) -> str:
    words = "".join(f"-{path.rpartition('.')[2]}_{value}" for path, value in changes.items())
    name = re.sub(r"[^a-z0-9_-]", "_", (original + words).lower())
    return name if len(name) <= 63 else f"{name[:54]}-{hash_value(name)[:8]}"
