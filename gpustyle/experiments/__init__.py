"""From config files to runs: sweeps, workers, scores and the report."""
