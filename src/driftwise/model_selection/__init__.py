"""Rolling origins and metrics, used by `auto` and the backtest alike."""
