"""From a corpus's name and the user's options to a prepared dataset."""

from pathlib import Path

from floorjax.base.download import cached_download
from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import Settings
from floorjax.corpora import ami
from floorjax.corpora.simulator import MAX_PEOPLE, Simulation, simulate
from floorjax.features.simulated import simulated_streams
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import named_split
from floorjax.runs.prepare import prepare
from floorjax.store.prepared import Prepared


class PrepareOptions(Settings):
    protocol: Protocol = Protocol()
    simulation: Simulation = Simulation()


def prepare_source(corpus: str, source: Path | None, out: Path, options: PrepareOptions) -> Prepared:
    if corpus == "simulated":
        if source:
            raise FloorjaxError("the simulator takes --world and --seed, not a --source")
        return prepare_simulated(options.simulation, out, options.protocol)
    if options.simulation != Simulation():
        raise FloorjaxError(f"simulator settings do not apply to --corpus={corpus}")
    meetings = ami.read_ami(source or cached_download(ami.URL, ami.SHA256))
    return prepare(meetings, out, named_split("ami"), options.protocol)


def prepare_simulated(settings: Simulation, out: Path, protocol: Protocol) -> Prepared:
    corpus = simulate(settings)
    shapes = {
        "state": (settings.layers, settings.state_width),
        "audio": (settings.audio_tokens, settings.audio_width),
        "vision": (settings.vision_width,),
        "tracks": (MAX_PEOPLE - 1, settings.track_width),
    }
    streams = simulated_streams(corpus.recordings, shapes, settings.world, settings.seed)
    return prepare(corpus, out, protocol=protocol, streams=streams)
