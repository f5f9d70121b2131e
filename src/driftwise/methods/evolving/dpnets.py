import numpy as np

from driftwise.methods.prototypes import PrototypeMethod


class DPNets(PrototypeMethod):
    """Learn to classify each period by prototypes made from the one before (Wang et al., 2022).

    One encoder embeds a period's rows as prototypes, and another embeds the next period's as queries, so the
    two learn one step of the drift between them. Every future period gets the newest period's prototypes:
    the model looks one step ahead, however long the horizon.
    """

    name = "dpnets"
    min_periods = 2

    def lag(self, periods: np.ndarray) -> int:
        """The commonest distance between periods that have rows. Pairs across a longer gap are left out."""
        distances, counts = np.unique(np.diff(periods), return_counts=True)
        return int(distances[counts.argmax()])

    def findings(self) -> list[str]:
        step = "one period" if self.net_.lag == 1 else f"{self.net_.lag} periods"
        return [*super().findings(), f"It looks {step} ahead; later periods get the same prototypes."]
