"""Which photos train and which are scored, so that none does both."""
