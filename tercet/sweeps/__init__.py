"""Many runs: grids, searches, their ranking, and the cluster that shares them out."""
