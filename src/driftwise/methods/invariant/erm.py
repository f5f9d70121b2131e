from driftwise.methods.base import EVERY_TASK
from driftwise.methods.neural import NeuralMethod


class ERM(NeuralMethod):
    """One network for all periods, with no notion of time: empirical risk minimization (Vapnik, 1998)."""

    name = "erm"
    tasks = EVERY_TASK
