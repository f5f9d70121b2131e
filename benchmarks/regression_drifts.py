"""`auto` on each kind of generated drift of a number, against dated LightGBM.

python benchmarks/regression_drifts.py [SEED]
"""

import sys

import pandas as pd
from printing import markdown
from real_tables import PEERS, of_auto, of_peers
from table_files import splits

from driftwise.datasets import REGRESSION_DRIFT_KINDS, make_regression_drift

SETUP = {"target": "target", "time": "period", "period": 1, "horizon": 3, "cutoffs": [20]}

if __name__ == "__main__":
    seed, found = int(sys.argv[1]) if sys.argv[1:] else 0, {}
    for own, kind in enumerate(REGRESSION_DRIFT_KINDS, start=1000 + 100 * seed):
        split = next(splits(make_regression_drift(kind, seed=own), SETUP, True))
        found[kind] = of_auto(split, seed) | of_peers(split, "regression", seed)
    results = pd.DataFrame(found).T
    results["÷ better peer"] = results["auto"] / results.filter(PEERS).min(axis=1)
    print(
        markdown(results.filter([*PEERS, "auto", "÷ better peer", "coverage", "peer's coverage"]), "drift", 3)
    )
