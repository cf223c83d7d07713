"""The feature names of our TFRecords, which are those of TF-Slim's SSD readers."""

ENCODED = "image/encoded"
FORMAT = "image/format"
HEIGHT = "image/height"
WIDTH = "image/width"
CHANNELS = "image/channels"
SHAPE = "image/shape"
FILENAME = "image/filename"
SHA256 = "image/key/sha256"  # Of the photo's file, under the Object Detection API's key.

# Only where photos are labelled as a whole.
CLASS_LABEL = "image/class/label"
CLASS_TEXT = "image/class/text"

XMIN = "image/object/bbox/xmin"
YMIN = "image/object/bbox/ymin"
XMAX = "image/object/bbox/xmax"
YMAX = "image/object/bbox/ymax"
LABEL = "image/object/bbox/label"
LABEL_TEXT = "image/object/bbox/label_text"
DIFFICULT = "image/object/bbox/difficult"
TRUNCATED = "image/object/bbox/truncated"
