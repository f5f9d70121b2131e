"""The methods of the papers: those that model the drift, and the baselines that seek what periods share."""
