"""tercet beside its peers. Run through scripts/benchmark."""
