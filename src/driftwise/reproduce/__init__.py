"""Trials, sweeps, studies and published figures."""
