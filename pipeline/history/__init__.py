"""Past runs, as ML Metadata has them. Imports no TFX."""
