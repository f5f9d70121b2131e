import numpy as np

from driftwise.methods.prototypes import PrototypeMethod


class ProtoNet(PrototypeMethod):
    """Classify by the nearest class mean, with support and query from one period (Snell et al., 2017).

    It has one encoder. Future periods get the newest period's prototypes.
    """

    name = "protonet"

    def lag(self, periods: np.ndarray) -> int:
        return 0
