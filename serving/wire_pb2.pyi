# The messages of wire.proto are built at import, where a type checker does not see them.
from typing import Any

def __getattr__(name: str) -> Any: ...
