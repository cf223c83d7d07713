"""The most that the model server and the web app take on. Together they keep each under 3 GB."""

from shelfsight.data.limits import MAX_PIXELS

MEGABYTE = 1 << 20

MAX_UPLOAD_BYTES = 40 * MEGABYTE  # One image file.
MAX_REQUEST_BYTES = 64 * MEGABYTE  # Room for the largest upload in base64.
MAX_IMAGES_PER_REQUEST = 256

# Past any of these, a prediction is refused instead of queued.
MAX_OPEN_REQUESTS = 64
MAX_OPEN_BYTES = 180 * MEGABYTE
MAX_OPEN_PIXELS = 8 * MAX_PIXELS  # Counts a request's largest image, if that is not small.
SMALL_PIXELS = 16_000_000

RUNNING_AT_ONCE = 4  # Each one spreads over the cores by itself.
MAX_RUNNING_PIXELS = MAX_PIXELS + SMALL_PIXELS  # A phone's photo fits beside the largest image.

THREADS = MAX_OPEN_REQUESTS + 8  # The spare ones refuse overload and answer status calls.
MAX_CONNECTIONS = 512
IDLE_SECONDS = 75  # Longer than the 60 s for which load balancers reuse a connection.
STALL_SECONDS = 20
SHUTDOWN_SECONDS = 25  # Kubernetes kills a pod 30 s after SIGTERM.
