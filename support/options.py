"""Types that the groups of options share."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

Repeatable = Annotated[
    # macOS types accents in another form than labels are read in.
    tuple[Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
"""Texts, of which a file may give a single one without a list around it."""
