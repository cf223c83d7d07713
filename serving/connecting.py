"""Which model a command means when it is given no --name."""

from shelfsight.serving.client import Client, UnknownModel, served_names
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


def connect(server: str, name: str | None, workdir: Workdir) -> Client:
    """Without a name: the server's only model or, if it can't list them, the work folder's."""
    if name:
        return Client(server, name)
    names = served_names(server) or workdir.names()
    if not names:
        raise UnknownModel(
            f"The server at {server} names no model yet, and {workdir.root} holds none. "
            "Push one, or set --name or --workdir."
        )
    if len(names) > 1:
        raise InputError(f"--name must be one of: {', '.join(names)}")
    return Client(server, names[0])
