"""The detectors. A new one is a subclass of `Detector` and a line here."""

from shelfsight.trainer_module.detectors.detector import Detector
from shelfsight.trainer_module.detectors.ssd_mobile import SsdMobile
from shelfsight.trainer_module.detectors.ssd_vgg_300 import SsdVgg300

DETECTORS: dict[str, type[Detector]] = {"ssd_mobile": SsdMobile, "ssd_vgg_300": SsdVgg300}
