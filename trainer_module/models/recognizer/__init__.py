"""Names what the detector finds: a frozen encoder, and a classifier on its embeddings."""
