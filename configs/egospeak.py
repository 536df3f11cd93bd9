"""EgoSpeak's MiniROADA, its random baseline and a silence rule, beside our GRU and Transformer on the same streams.

    floorjax study --config=egospeak --data=DATA --out=DIR

docs/results.md has its scores.
"""

from floorjax.configs import ami, miniroad
from floorjax.configs._recurrent import recurrent_config
from floorjax.corpora.registry import facts_of
from floorjax.studies.config import StudyConfig, Variant


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    theirs = miniroad.get_config(corpus)
    ours = ami.get_config(corpus) if facts_of(corpus).annotations_only else recurrent_config(corpus)
    fields = ours.flat("model", "loss", "optimiser", "batching")
    changes = {path: value for path, value in fields.items() if not path.startswith("model.inputs.")}
    return StudyConfig(
        analysis="egospeak",
        base=theirs,
        variants=(
            Variant(name="miniroada"),
            Variant(name="floorjax", changes=changes),
            Variant(name="transformer", changes=changes | {"model.trunk": "transformer"}),
        ),
        comparisons=(("floorjax", "miniroada"), ("transformer", "floorjax")),
    )
