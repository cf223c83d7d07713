"""`shelfsight check`: what a folder holds and what is wrong with it."""

from shelfsight.data.check.console import print_findings
from shelfsight.data.check.findings import check_folder

__all__ = ["check_folder", "print_findings"]
