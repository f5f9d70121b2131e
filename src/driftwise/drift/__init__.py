"""The one home of drift: forecasts of a series, cycles, change points, maps and the diagnosis."""
