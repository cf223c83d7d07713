"""The Kubernetes API, for the namespace that a step runs in."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from shelfsight.support.errors import ShelfsightError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_GROUPS = {"pods": "api/v1", "services": "api/v1", "jobs": "apis/batch/v1"}
# Hours of training should outlast a restart of the API server. A POST is not sent twice.
_RETRIES = urllib3.Retry(
    8, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
)


@dataclass(frozen=True)
class Namespace:
    api: client.ApiClient
    name: str

    @classmethod
    def of_this_pod(cls) -> "Namespace":
        """By its service account, or by the file that KUBECONFIG names."""
        settings = client.Configuration()
        settings.retries = _RETRIES
        if file := os.environ.get("KUBECONFIG"):
            config.load_kube_config(file, client_configuration=settings)
            name = config.list_kube_config_contexts(file)[1]["context"].get("namespace", "default")
        else:
            config.load_incluster_config(settings)
            name = _OWN_NAMESPACE.read_text().strip()
        return cls(client.ApiClient(settings), name)

    def ask(
        self, method: str, resource: str, name: str = "", body: Any = None, **query: str
    ) -> dict[str, Any]:
        """Plain JSON both ways: the client's classes drop the fields of a newer Kubernetes."""
        path = f"/{_GROUPS[resource]}/namespaces/{self.name}/{resource}/{name}".rstrip("/")
        try:
            return self.api.call_api(
                path,
                method,
                query_params=list(query.items()),
                body=body,
                response_type="object",
                auth_settings=["BearerToken"],
                _return_http_data_only=True,
                _request_timeout=30,
            )
        except client.ApiException as error:
            advice = " Is kubeflow/manifests/permissions.yaml applied?" * (error.status == 403)
            raise ShelfsightError(
                f"Kubernetes refused {method} {path}: {error.body or error.reason}{advice}"
            ) from error
        except urllib3.exceptions.HTTPError as error:
            raise ShelfsightError(f"Kubernetes does not answer: {error}") from error
