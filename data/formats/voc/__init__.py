"""Pascal VOC: an XML file for each photo."""

from shelfsight.data.formats.voc.pairing import find_entries

__all__ = ["find_entries"]
