"""The bundled model: a GRU on speech cues, then a person set on speaking and facing, all through simulated sensors.

    floorjax pretrain --primock57=DIR --voxconverse=DIR --out=DIR

docs/pretrained.md has its data, time and scores.
"""

from floorjax.features.sensor_noise import SensorNoise
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import LossWeights, RunConfig
from floorjax.runs.pretrain import Pretraining
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> Pretraining:
    """The config for a dataset of this corpus."""
    speech = RunConfig(
        # The sizes are those of --config=ami, which can therefore start from it.
        model=ModelConfig(inputs=Inputs(state="", audio="annotated_speech"), embed_width=32, width=64, memory_rows=500),
        loss=LossWeights(event=0.1, open_event=0.05),
        optimiser=Optimiser(epochs=8, learning_rate=8e-3, warmup_epochs=0.05, weight_decay=0.01),
        batching=Batching(batch_size=8, window_rows=1024, context_rows=0),
        sensors=SensorNoise(speech=1, speaking=1, facing=1, field_of_view=120, mixed=True),
        selection="last",
    )
    faces = {
        "model.inputs.tracks": "annotated_faces",
        "model.branch": "person_set",
        "model.branch_memory_rows": 50,
        "model.track_features": 2,
        "model.branch_needs_people": True,
        "freeze_start": True,
        "loss.speaker": 0.05,
        "loss.addressee": 0.3,
        "optimiser.epochs": 4,
        "optimiser.learning_rate": 6e-3,
        "optimiser.weight_decay": 0.05,
        "batching.window_rows": 256,
        "batching.context_rows": 64,
    }
    return Pretraining(speech=speech, faces=speech.changed(faces), primock_repeats=10)
