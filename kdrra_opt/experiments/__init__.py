"""Studies: a grid from a TOML file, run in isolated workers, saved as it goes, and reported."""
