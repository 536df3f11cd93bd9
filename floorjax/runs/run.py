"""A finished run on disk.

job.json       the resolved config, the data's fingerprint, its streams, and the recordings used
result.json    the selected epoch, thresholds, versions and devices; written last
model/         the selected weights and the normalisation (Orbax)
checkpoints/, curves.csv, tensorboard/, predictions/
"""

import functools
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from pydantic import Field

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file, hash_folder, hash_value
from floorjax.base.locks import JOB_FILE, read_job
from floorjax.base.progress import note
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, differences, validated
from floorjax.evaluation.metrics import load_forecasts
from floorjax.evaluation.operating import Thresholds
from floorjax.features import cues
from floorjax.features.sensor_noise import SensorNoise
from floorjax.features.stream import StreamSpec
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.config import ModelConfig
from floorjax.models.objective import param_shapes
from floorjax.protocol.settings import Protocol, Timing
from floorjax.runs.config import RunConfig
from floorjax.runs.plugins import Plugin, require_plugins
from floorjax.runs.predict import Edit, TrainedModel, forecast
from floorjax.store.predictions import Forecast, read_forecast
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stream_names
from floorjax.training.model_files import MODEL, restore_model

FORMAT = 1
RESULT = "result.json"
PREDICTIONS = "predictions"
PRETRAINED = "pretrained"
BUNDLED = Path(str(resources.files("floorjax.data"))) / PRETRAINED


class Job(Settings):
    """What job.json holds: all that decides the run."""

    kind: str = "run"
    config: RunConfig
    corpus: str
    data_fingerprint: str
    protocol: Protocol
    streams: dict[str, StreamSpec]  # by role
    stream_digests: dict[str, str]
    train: tuple[str, ...]
    dev: tuple[str, ...]
    scored: tuple[str, ...]
    start_hash: str | None
    inherited: tuple[str, ...]  # recordings that the starting run learnt from
    plugins: dict[str, Plugin] = Field(default_factory=dict)


class Result(Settings):
    """What result.json holds."""

    selected_epoch: int
    parameters: int
    trainable_parameters: int
    thresholds: dict[Timing, Thresholds]  # empty with no dev split
    versions: dict[str, str]
    devices: tuple[str, ...]
    start_layers: dict[str, str] = Field(default_factory=dict)  # with start_from: kept, extended, new or dropped
    people: tuple[str, ...] = ()  # those it learnt from, where the corpus names them across recordings
    peak_device_bytes: int | None = None  # of a training step: weights, optimiser, batches and temporaries
    precision: str | None = None  # of the wide layers' products in training: bfloat16 or float32


class Run:
    """A finished run. Its weights are read when they are first needed."""

    def __init__(self, folder: Path) -> None:
        """`pretrained` is the bundled model, unless a run of that name is in the current folder."""
        if folder == Path(PRETRAINED):
            if (folder / JOB_FILE).exists():
                note(f"using the run in {folder.absolute()}, not the bundled model of that name")
            else:
                folder = BUNDLED
        self.folder = folder
        document = read_job(folder)
        if document.get("kind") != "run":
            raise FloorjaxError(f"{folder}: holds {document.get('kind')}, not a run")
        if not (folder / RESULT).exists():
            raise FloorjaxError(f"{folder}: training has not finished; run the same `floorjax train` to resume it")
        self.job = validated(Job, document, folder)
        self.result = validated(Result, read_stored(folder / RESULT, FORMAT), folder / RESULT)
        self.config, self.predictions = self.job.config, folder / PREDICTIONS
        # The protocol settings and config, the thresholds, and the checkpoint.
        self.locked_parts = [folder / JOB_FILE, folder / RESULT, folder / MODEL]

    def digest(self) -> str:
        """Of the job and the weights, as they are on disk now."""
        return hash_value([hash_file(self.folder / JOB_FILE), hash_folder(self.folder / MODEL)])

    @property
    def privileged(self) -> list[str]:
        """The streams it learnt from that are made from annotations."""
        return [spec.name for spec in self.job.streams.values() if spec.privileged]

    @property
    def cue_roles(self) -> dict[str, str]:
        """What each role that learnt from annotations laid out as cues holds. Real cues can take their place."""
        streams = self.job.streams.items()
        return {role: str(spec.origin["annotated"]) for role, spec in streams if "annotated" in spec.origin}

    @property
    def trained_on(self) -> list[str]:
        """The recordings that it, or the run that it started from, learnt from."""
        return [*self.job.train, *self.job.inherited]

    @functools.cached_property
    def model(self) -> TrainedModel:
        """The selected weights and the normalisation."""
        require_plugins(self.job.plugins, self.folder)
        specs = self.job.streams
        shapes = param_shapes(self.config.model, {role: spec.shape for role, spec in specs.items()})
        saved = restore_model(self.folder, shapes, {role: spec.feature_shape for role, spec in specs.items()})
        return TrainedModel(self.config.model, *saved)

    def check_stream(self, role: str, spec: StreamSpec, source: object) -> None:
        """Refuses features of another origin or shape. Any number of track slots will do."""
        if changes := self._stream_changes(role, spec):
            raise FloorjaxError(f"{source}: stream {spec.name} is not what {self.folder} learnt ({listed(changes, 3)})")

    def reads_alike(self, role: str, spec: StreamSpec, config: ModelConfig) -> bool:
        """Whether a model of `config` would get the same kind of features from `spec` as this run did in that role."""
        if (trained := self.job.streams.get(role)) is None:
            return False
        if role == "state" and config.fusion != self.config.model.fusion and len(spec.shape) > 1:
            return False
        same_cues = cues.content_of(spec) is not None and cues.content_of(spec) == cues.content_of(trained)
        if role == "tracks":  # sources of face cues agree only on speaking and facing
            same_cues &= 0 < config.track_features <= 2
        return same_cues or not self._stream_changes(role, spec.model_copy(update={"name": trained.name}))

    def _stream_changes(self, role: str, spec: StreamSpec) -> list[str]:
        if role in self.cue_roles and cues.content_of(spec) == self.cue_roles[role]:
            return []
        trained, given = self.job.streams[role].plain(), spec.plain()
        for document in (trained, given):
            document["shape"] = document["shape"][spec.kind == "tracks" :]
            del document["dtype"], document["per_view"]
        return differences(trained, given)

    def check_unseen(self, data: PreparedDataset, test_names: Sequence[str]) -> None:
        """Refuses test recordings that it was trained or selected on."""
        if leaked := data.among(test_names, [*self.trained_on, *self.job.dev]):
            raise FloorjaxError(f"{self.folder}: learnt from {listed(leaked)}, which are test recordings here")

    def pipeline(self, data: PreparedDataset) -> InputPipeline:
        """Its inputs in this dataset, once they are checked.

        On other data than its own, a run of `cue_roles` reads extracted cues, or else the exact annotations.
        """
        require_plugins(self.job.plugins, self.folder)
        if changes := differences(self.job.protocol.plain(), data.protocol.plain()):
            raise FloorjaxError(f"{data.folder}: has other protocol settings than {self.folder} ({listed(changes)})")
        inputs, sensors = self.config.model.inputs, self.config.sensors
        if self.cue_roles and data.fingerprint != self.job.data_fingerprint:
            real = {role: name for role, content in self.cue_roles.items() if (name := _extracted(data, content))}
            # Beside real speech, faces are real too or out of view.
            inputs, sensors = inputs.model_copy(update=real), SensorNoise(field_of_view=0 if real else 360)
        pipeline = InputPipeline(data, inputs, sensors, self.config.seed)
        for role, stream in pipeline.streams.items():
            self.check_stream(role, stream.spec, data.folder)
        return pipeline

    def knows(self, data: PreparedDataset) -> bool:
        """Whether this is the very data that the run was trained with."""
        digests = {role: stream.digest for role, stream in self.pipeline(data).streams.items()}
        return (data.fingerprint, digests) == (self.job.data_fingerprint, self.job.stream_digests)

    def forecasts(self, data: PreparedDataset, names: Sequence[str], edit: Edit | None = None) -> dict[str, Forecast]:
        """The forecasts by view: those saved by training if they will do, or else new ones."""
        saved = self.predictions.is_dir() and set(names) <= {*self.job.dev, *self.job.scored}
        if saved and not edit and self.knows(data):
            return load_forecasts(data, names, functools.partial(read_forecast, self.predictions))
        return dict(forecast(self.model, self.pipeline(data), names, edit))


def _extracted(data: PreparedDataset, content: str) -> str | None:
    """The stream of these cues from `floorjax extract`. Of several, it is the one with no prefix."""
    specs = (open_stream(data, name).spec for name in stream_names(data))
    names = [spec.name for spec in specs if "backbone" in spec.origin and cues.content_of(spec) == content]
    if (plain := cues.EXTRACTED[content][1]) in names:
        return plain
    if len(names) > 1:
        raise FloorjaxError(f"{data.folder}: {listed(names)} all hold {content} cues; keep one, or name one {plain}")
    return next(iter(names), None)
