"""A detector joins a backbone and its heads. `presets.DETECTORS` lists them."""
