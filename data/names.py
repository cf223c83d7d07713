"""The names of classes and products."""

import re
import unicodedata

UNKNOWN = "unknown"
"""What a recognizer calls a product that matches none that it knows."""

_INVISIBLE = "\0\u200b\u200e\u200f\u2060\ufeff"
_FOR_ANY_PRODUCT = {"product", "item", "object", "sku", "good", "article", "facing", "商品", "产品"}


def clean_name(text: str) -> str:
    """One line, so that the class list can hold one name a line."""
    name = re.sub(r"\s*[\t\n\r\x85\u2028\u2029]\s*", " ", text.strip(_INVISIBLE).strip())
    return unicodedata.normalize("NFC", name.replace("\xa0", " "))


def means_any_product(name: str) -> bool:
    return name.casefold().removesuffix("s") in _FOR_ANY_PRODUCT
