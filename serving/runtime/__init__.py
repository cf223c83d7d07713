"""A version, loaded and ready to answer. Knows no gRPC or HTTP."""
