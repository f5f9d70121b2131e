"""`driftwise demo`."""

from pathlib import Path


def demo(*, out: Path = Path("driftwise-demo")) -> None:
    """Make two drifting data sets, of classes and of prices, and compare methods on their future.

    Parameters
    ----------
    out
        The folder for the data, the models, their predictions and the backtest reports.
    """
    from driftwise.cli.demos import prices, pump
    from driftwise.cli.demos.files import DemoFiles

    pump_files, price_files = DemoFiles.named(out), DemoFiles.named(out, "prices-")
    pump_files.refuse_foreign(pump.COLUMNS)
    price_files.refuse_foreign(prices.COLUMNS)
    pump.show(pump_files)
    print()
    prices.show(price_files)
