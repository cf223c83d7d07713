"""The functions that KFP runs. It copies each one's source alone, so each has its own imports.

A task hands the run's folder to the next.
"""

from collections.abc import Callable

from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics, Output


def plain_node(run: str, node: str) -> str:
    """Launches one TFX component."""
    from shelfsight.kubeflow.steps import launch_node

    launch_node(run, node)
    return run


def data_node(run: str, node: str, data_report: Output[HTML]) -> str:
    """Writes the records, and shows what the data holds."""
    from shelfsight.kubeflow.steps import launch_node
    from shelfsight.kubeflow.views import show_data

    launch_node(run, node)
    show_data(run, data_report)
    return run


def report_node(
    run: str,
    node: str,
    metrics: Output[Metrics],
    confusion_matrix: Output[ClassificationMetrics],
    report: Output[HTML],
) -> str:
    """Shows the evaluation, also of a refused model."""
    from shelfsight.kubeflow.steps import launch_node
    from shelfsight.kubeflow.views import show_evaluation

    launch_node(run, node)
    show_evaluation(run, metrics, confusion_matrix, report)
    return run


def push_node(run: str, node: str, verdict: Output[Markdown]) -> str:
    """Pushes a blessed model, and says what became of it."""
    from shelfsight.kubeflow.steps import launch_node
    from shelfsight.kubeflow.views import show_verdict

    launch_node(run, node)
    show_verdict(run, verdict)
    return run


def gate_verdict(run: str) -> None:
    """Fails if the gate refused the model. It is a step apart, as a failed one shows no output."""
    from shelfsight.kubeflow.steps import conclude_run

    conclude_run(run)


SHOWING: dict[str, Callable] = {
    "VocExampleGen": data_node,
    "Report": report_node,
    "Pusher": push_node,
}
