"""Whether a model may be served: its options, the comparison with the served one, the rules."""
