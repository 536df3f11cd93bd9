"""The sentences that qualify a result wherever it appears."""

from floorjax.store.prepared import Prepared

SIMULATED = "Simulated data: these numbers say nothing about real conversations."


def data_labels(data: Prepared) -> list[str]:
    return [SIMULATED] * data.simulated + list(data.manifest.caveats)
