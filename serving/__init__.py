"""The gRPC client, the embedded model server and the web app. Imports no TFX."""
