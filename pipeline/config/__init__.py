"""What a run is asked to do: its options, from flags, a YAML file or Python."""
