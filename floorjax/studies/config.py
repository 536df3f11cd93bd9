"""A study: variants of one training config, their seeds, and what is compared."""

from collections.abc import Collection, Mapping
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
    """The base config with some fields changed."""

    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
    changes: dict[str, JsonValue] = Field(default_factory=dict)  # to the base config, named as flags are
    start: str = ""  # the pre-training stage that it continues from
    matched: bool = False  # its branch grows until it has as many parameters as the largest matched variant

    def __str__(self) -> str:
        return self.name


class VerdictRules(Settings):
    """The margins of the verdict's guards, and the smallest effects that count."""

    latency_margin_ms: float = Field(200.0, ge=0, description="How much later than G+A the person set may respond.")
    yield_recall_margin: float = Field(0.05, ge=0, le=1, description="How much lower its yield recall may be.")
    response_ap_margin: float = Field(0.02, ge=0, le=1, description="How much lower its response 2 s AP may be.")
    useful_gain: float = Field(0.25, gt=0, le=1, description="The smallest useful gain, as a share of G+A's rate.")
    least_score_change: float = Field(
        0.005, ge=0, le=1, description="A branch has learnt nothing if removing all tracks moves its scores less."
    )


class StudyConfig(Settings):
    """Variants of one config, their seeds, and what is compared."""

    analysis: Literal[
        "plain", "person_set", "loss_structure", "floor_diagnostics", "egospeak", "missing_modalities", "sensor_noise"
    ] = Field("plain", description="Which study's own tables the report gets.")
    base: RunConfig
    variants: tuple[Variant, ...] = Field(min_length=1, description="The models that are trained.")
    comparisons: tuple[tuple[str, str], ...] = Field(
        (), description="Pairs of a variant and the one subtracted from it."
    )
    seeds: tuple[NonNegativeInt, ...] = Field((0, 1, 2), min_length=1, description="Each variant is trained with each.")
    only: tuple[str, ...] = Field((), description="Train just these variants now.")
    size: Literal["full", "smoke"] = Field("full", description="A smoke test runs everything for a few steps.")

    recordings: Literal["all", "gaze", "addressee"] = Field("all", description="Use those that have this annotation.")
    folds: Literal["auto", "dev", "cross_fit"] = Field(
        "auto", description="Score on dev, or leave out one group at a time, as auto does if dev is a single recording."
    )
    refit: bool = Field(True, description="After cross-fitting, train the final models that a test needs.")
    score_on_test: bool = Field(
        False, description="With a fixed budget and a test split, train on dev too, for `floorjax test` to score."
    )

    stages: tuple[Variant, ...] = Field((), description="Pre-trainings that variants can start from.")
    pretraining: Literal["fold", "other_recordings"] = Field(
        "fold", description="Pre-train on each fold, or on recordings that share no person with the study's."
    )
    pretraining_epochs: int = Field(4, ge=1, description="The epochs of each stage.")

    match_every_arm: bool = Field(False, description="Give all variants the same number of parameters.")
    teach_every_arm: bool = Field(
        False, description="If any variant is taught addressees, teach those with no tracks whether the wearer is."
    )
    verdict: VerdictRules = VerdictRules()
    headline: str = Field("", description="The variant that gets the counterfactuals and the verdict; dev chooses one.")
    run: str = Field("", description="A finished run to analyse, in place of training the variants.")
    missing_shares: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        (0.2, 0.4, 0.7, 1.0), description="The shares of an input that missing_modalities drops."
    )
    common_rows: bool = Field(False, description="Score only the rows that are valid in every variant.")
    bootstrap: Bootstrap = Bootstrap()

    @classmethod
    def of(cls, config: "RunConfig | StudyConfig") -> "StudyConfig":
        """A study as it is, or a training config as the study of its one variant, `base`."""
        return config if isinstance(config, StudyConfig) else cls(base=config, variants=(Variant(name="base"),))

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
        """The config at its `size`. At smoke, everything runs once briefly, and dev is held out."""
        if self.size == "full":
            return self
        short = {"base.optimiser.epochs": 1, "pretraining_epochs": 1, "base.batching.max_epoch_steps": _SMOKE_STEPS}
        few = {"seeds": self.seeds[:1], "bootstrap.draws": 100, "missing_shares": [0.5]}
        return self.overridden(short | few | {"score_on_test": False})

    def without(self, names: Collection[str]) -> Self:
        """The study less these variants and their comparisons."""
        variants = [variant.plain() for variant in self.variants if variant.name not in names]
        pairs = [pair for pair in self.comparisons if not set(pair) & set(names)]
        return self.changed({"variants": variants, "comparisons": pairs})

    def with_whole_paths(self) -> Self:
        """The same study, with each variant's and stage's changes named by their whole paths."""

        def whole(variant: Variant) -> dict[str, Any]:
            return variant.plain() | {"changes": {self.base.path_of(key): x for key, x in variant.changes.items()}}

        return self.changed({"variants": list(map(whole, self.variants)), "stages": list(map(whole, self.stages))})
