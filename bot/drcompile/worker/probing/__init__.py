"""The probe: a run with no counter, which records all that a benchmark uses."""
