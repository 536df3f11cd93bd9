"""A study: variants of one training config, their seeds, and what is compared."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, model_validator

from floorjax.base.errors import listed
from floorjax.base.settings import Settings
from floorjax.runs.config import RunConfig
from floorjax.stats.bootstrap import Bootstrap

CHOOSE_ON_DEV = "dev"
_SMOKE_STEPS = 3
_INPUTS = "base.model.inputs."


class Variant(Settings):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
    changes: dict[str, JsonValue] = Field(default_factory=dict)  # to the base config, named as flags are
    start: str = ""  # the pre-training stage that it continues from
    matched: bool = False  # its branch grows until it has as many parameters as the largest matched variant


class StudyConfig(Settings):
    analysis: Literal[
        "plain", "person_set", "loss_structure", "floor_diagnostics", "egospeak", "missing_modalities", "sensor_noise"
    ]
    base: RunConfig
    variants: tuple[Variant, ...] = Field(min_length=1)
    comparisons: tuple[tuple[str, str], ...] = ()  # each a variant, and the one that is subtracted from it
    seeds: tuple[NonNegativeInt, ...] = Field((0, 1, 2), min_length=1)
    only: tuple[str, ...] = ()  # train just these variants now
    size: Literal["full", "smoke"] = "full"

    recordings: Literal["all", "gaze", "addressee"] = "all"  # those that have this annotation
    folds: Literal["dev", "cross_fit"] = "dev"
    refit: bool = True  # after cross-fitting, train the final models that a test needs
    score_on_test: bool = False  # lock the runs as soon as they end, and score them on test if there is one

    stages: tuple[Variant, ...] = ()
    pretraining: Literal["fold", "other_recordings"] = "fold"  # the latter share no person with `recordings`
    pretraining_epochs: int = Field(4, ge=1)

    match_every_arm: bool = False
    headline: str = ""  # the person-set variant that gets the counterfactuals and the verdict, or "dev" to choose it
    run: str = ""  # a finished run to analyse, in place of training the variants
    missing_shares: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.2, 0.4, 0.7, 1.0)
    common_rows: bool = False  # score only the rows that are valid in every variant
    bootstrap: Bootstrap = Bootstrap()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names, stages = [variant.name for variant in self.variants], [stage.name for stage in self.stages]
        if any(len(set(each)) < len(each) for each in (names, stages, self.seeds)):
            raise ValueError("a variant, a stage or a seed occurs twice")
        used = {*self.only, *(name for pair in self.comparisons for name in pair), self.headline} - {"", CHOOSE_ON_DEV}
        if unknown := sorted(used - set(names)):
            raise ValueError(f"{listed(unknown)} is not among the variants ({listed(names, 20)})")
        if unknown := sorted({variant.start for variant in self.variants} - {"", *stages}):
            raise ValueError(f"{listed(unknown)} is not among the pre-training stages")
        return self

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """Like `changed`, but a base field that is named wins over each variant's own value for it.

        An input that sets the variants apart is only renamed, where it is read. Otherwise G could come to read audio.
        """
        named = {self.path_of(name): value for name, value in overrides.items()}
        paths = {key: f"base.{self.base.path_of(key)}" for variant in self.variants for key in variant.changes}
        renamed = {path for path in paths.values() if path.startswith(_INPUTS)} & named.keys()

        def kept(variant: Variant) -> dict[str, JsonValue]:
            own = {key: x for key, x in variant.changes.items() if paths[key] not in named}
            return own | {key: x and named[paths[key]] for key, x in variant.changes.items() if paths[key] in renamed}

        unread = renamed - {_INPUTS + role for role in self.base.model.inputs.by_role()}
        variants = [{**variant.plain(), "changes": kept(variant)} for variant in self.variants]
        return self.changed({"variants": variants, **{path: x for path, x in named.items() if path not in unread}})

    def sized(self) -> Self:
        """At the smoke size, everything runs once, for a few steps, and the test split is left alone."""
        if self.size == "full":
            return self
        short = {"epochs": 1, "pretraining_epochs": 1, "max_epoch_steps": _SMOKE_STEPS, "seeds": self.seeds[:1]}
        return self.overridden({**short, "draws": 100, "score_on_test": False, "missing_shares": [0.5]})
