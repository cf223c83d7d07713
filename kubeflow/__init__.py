"""The DAG as a Kubeflow Pipelines package."""
