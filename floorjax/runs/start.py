"""Starts a model from another run's weights, which may come from another corpus and other features."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from floorjax.base.errors import FloorjaxError, listed
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.config import ModelConfig
from floorjax.models.floor import embedded_widths
from floorjax.models.objective import Params
from floorjax.models.parts import parts_of
from floorjax.runs.run import Run
from floorjax.transforms.masked import NormStats

KEPT, EXTENDED, NEW, DROPPED = "kept", "extended", "new", "dropped"
_EMBED = "embed"
# The layers, other than `embed`, that read a role's raw features.
_READERS = {
    "audio": ("token", "branch/set/audio_token", "branch/set/audio_position"),
    "tracks": ("branch/set/frame",),
    "history": ("history/Dense_0",),
}


class Start(NamedTuple):
    """Where training begins."""

    params: Params
    norm_stats: Mapping[str, NormStats]
    layers: dict[str, str]  # what became of each layer: KEPT, EXTENDED with new inputs, NEW or DROPPED

    def describe(self) -> str:
        """Which layers were kept, in one line. A module whose layers all fared alike is named once."""
        by_outcome: dict[str, list[str]] = {}
        for module, group in itertools.groupby(sorted(self.layers), lambda layer: layer.split("/")[0]):
            outcomes = {layer: self.layers[layer] for layer in group}
            for layer, outcome in outcomes.items():
                by_outcome.setdefault(outcome, []).append(layer if len(set(outcomes.values())) > 1 else module)
        return "; ".join(f"{outcome}: {', '.join(dict.fromkeys(names))}" for outcome, names in by_outcome.items())

    def kept_and_others(self) -> tuple[Params, Params]:
        """The parameters of the layers that were kept, and of the rest."""
        layers = _by_layer(self.params)
        kept = {name: layers.pop(name) for name, outcome in self.layers.items() if outcome == KEPT}
        return unflatten_dict(kept, sep="/"), unflatten_dict(layers, sep="/")


def started_from(
    run: Run, config: ModelConfig, pipeline: InputPipeline, params: Params, norm_stats: Mapping[str, NormStats]
) -> Start:
    """Keeps each of the run's layers that has the shape of the one in `params`, and reads the same features."""
    same = {role for role, stream in pipeline.streams.items() if run.reads_alike(role, stream.spec, config)}
    unlike = {layer for role, layers in _READERS.items() if role not in same for layer in layers}
    if "vision" not in same and any("vision" in parts_of(x).branch_reads for x in (config, run.config.model)):
        unlike.add("branch/frame")
    layers, given = _by_layer(params), _by_layer(run.model.params)
    # Layers of another trunk or branch may have the same names and shapes by chance.
    replaced = tuple(part for part in ("trunk", "branch") if getattr(config, part) != getattr(run.config.model, part))
    unlike |= {name for name in layers if name.startswith(replaced)}
    outcomes = dict.fromkeys(given.keys() - layers.keys(), DROPPED)
    for name, fresh in layers.items():
        fits = name not in unlike and jax.tree.map(np.shape, given.get(name)) == jax.tree.map(np.shape, fresh)
        layers[name], outcomes[name] = (given[name], KEPT) if fits else (fresh, NEW)
    old_rows = _rows(embedded_widths(run.config.model, {role: spec.shape for role, spec in run.job.streams.items()}))
    new_rows = _rows(embedded_widths(config, pipeline.shapes))
    shared = [role for role in same & old_rows.keys() & new_rows.keys() if len(old_rows[role]) == len(new_rows[role])]
    if outcomes.get("token", KEPT) != KEPT and "audio" in shared:
        shared.remove("audio")
    layers[_EMBED], outcomes[_EMBED] = params[_EMBED], NEW
    if shared and given[_EMBED]["bias"].shape == params[_EMBED]["bias"].shape:
        kernel = np.zeros_like(params[_EMBED]["kernel"])  # so a new input changes nothing until it has been learnt
        for role in shared:
            kernel[new_rows[role]] = given[_EMBED]["kernel"][old_rows[role]]
        layers[_EMBED] = given[_EMBED] | {"kernel": kernel}
        outcomes[_EMBED] = KEPT if len(shared) == len(new_rows) else EXTENDED
    if not {KEPT, EXTENDED} & set(outcomes.values()):
        sizes = run.config.model.model_dump(include={"trunk", "embed_width", "width", "readout_width"})
        flags = listed(f"--model.{name}={value}" for name, value in sizes.items())
        raise FloorjaxError(f"{run.folder}: none of its layers fits this model; use its sizes ({flags})")
    norm_stats = {role: _kept_stats(run, role, own) if role in same else own for role, own in norm_stats.items()}
    return Start(unflatten_dict(layers, sep="/"), norm_stats, dict(sorted(outcomes.items())))


def _by_layer(params: Params) -> dict[str, Params]:
    """By path, each layer that has no layers inside it, and each array that stands beside such layers."""

    def is_layer(_: object, module: Mapping) -> bool:
        return not any(isinstance(part, Mapping) for part in module.values())

    return flatten_dict(params, is_leaf=is_layer, sep="/")


def _rows(widths: Mapping[str, int]) -> dict[str, range]:
    edges = itertools.pairwise(itertools.accumulate(widths.values(), initial=0))
    return {role: range(*pair) for role, pair in zip(widths, edges, strict=True)}


def _kept_stats(run: Run, role: str, own: NormStats) -> NormStats:
    """The run's. Tracks may have more features than it knew, and those keep their own."""
    width = own.loc.shape[-1]
    pairs = zip(run.model.norm_stats[role], own, strict=True)
    return NormStats(*(np.concatenate([old[..., :width], new[..., old.shape[-1] :]], axis=-1) for old, new in pairs))
