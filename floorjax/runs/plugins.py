"""Which plug-ins a run was trained with. Opening a run never imports them; it only checks those that are loaded."""

from collections.abc import Mapping
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import Settings
from floorjax.models.parts import parts_of
from floorjax.models.registry import LOSS, find_part, registered
from floorjax.runs.config import RunConfig


class Plugin(Settings):
    """A user's trunk, branch or loss, as a run records it."""

    file: str  # its name, as a hint; empty if it was defined in a notebook
    sha256: str


def plugins_of(config: RunConfig) -> dict[str, Plugin]:
    """The plug-ins that the config uses, by kind and name, as in "trunk mine"."""
    parts = [*parts_of(config.model).plugins, *(find_part(LOSS, name) for name in config.loss.model_extra or ())]
    own = (part for part in parts if part.digests)
    return {f"{x.kind} {x.name}": Plugin(file=x.file.name if x.file else "", sha256=x.digests[0]) for x in own}


def require_plugins(plugins: Mapping[str, Plugin], run: Path) -> None:
    """Refuses to go on unless the very trunk and branch that the run was trained with are loaded."""
    for key, plugin in plugins.items():
        kind, name = key.split()
        if kind == LOSS:  # a forecast does not need it
            continue
        if not (part := registered(kind).get(name)):
            advice = f"pass --plugin={plugin.file}, or import it" if plugin.file else "define it again"
            raise FloorjaxError(f"{run}: uses the {key} from a plug-in, which opening a run never imports; {advice}")
        if plugin.sha256 not in part.digests:
            raise FloorjaxError(
                f"{part.file or key}: is not the plug-in that {run} was trained with (its digest was "
                f"{plugin.sha256:.12}, now {part.digests[0] if part.digests else 'built in':.12}); restore that version"
            )
