"""EgoSpeak's MiniROADA, its random baseline and a silence rule, beside our model on the same streams.

    floorjax study --config=egospeak --data=DATA --out=DIR

docs/results.md has its scores.
"""

from floorjax.configs import ami, miniroad
from floorjax.configs._recurrent import recurrent_config
from floorjax.configs._streams import is_oracle
from floorjax.studies.config import StudyConfig, Variant


def get_config(corpus: str) -> StudyConfig:
    theirs = miniroad.get_config(corpus)
    ours = ami.get_config(corpus) if is_oracle(corpus) else recurrent_config(corpus)
    changes = ours.flat("model", "loss", "optimiser", "batching")
    return StudyConfig(
        analysis="egospeak",
        base=theirs.changed({"checkpoint_seconds": 60}),
        variants=(
            Variant(name="miniroada"),
            Variant(name="floorjax", changes={key: x for key, x in changes.items() if ".inputs." not in key}),
        ),
        comparisons=(("floorjax", "miniroada"),),
    )
