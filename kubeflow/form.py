"""The fields of KFP's form. They are the arguments of the first step, whose source KFP copies."""

import inspect


def start(
    cluster: str,
    data: str,
    options: dict,
    name: str,
    catalog: str,
    model: str,
    steps: int,
    batch_size: int,
    workers: int,
    parameter_servers: int,
    min_map: float,
) -> str:
    """Checks and digests the data, and compiles the DAG that the other steps follow."""
    given = dict(locals())
    from shelfsight.kubeflow.steps import start_run

    return start_run(given.pop("cluster"), given.pop("data"), given, given.pop("options"))


FIELDS = {p.name: p.annotation for p in [*inspect.signature(start).parameters.values()][3:]}
"""The options of a run that have a field of their own, with their types."""

DATA_HELP = "A folder of the volume or bucket, or a URL. Default: photos."
OPTIONS_HELP = 'Other options of `shelfsight run`, as {"skip_invalid": true}.'
