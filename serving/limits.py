"""The most that the model server and the web app take on."""

MEGABYTE = 1 << 20

MAX_PHOTO_BYTES = 40 * MEGABYTE
MAX_REQUEST_BYTES = 64 * MEGABYTE  # Room for the largest photo in base64.
MAX_IMAGES_PER_REQUEST = 256

# Past either of these, the model server refuses a prediction instead of queueing it.
MAX_OPEN_REQUESTS = 64
MAX_OPEN_BYTES = 512 * MEGABYTE

SHUTDOWN_SECONDS = 25  # Kubernetes kills a pod 30 s after SIGTERM.
