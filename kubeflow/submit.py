"""`shelfsight kubeflow submit`: uploads a package to Kubeflow Pipelines, and starts a run."""

import io
import json
import os
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import kfp
import urllib3
from kfp_server_api import ApiException

from shelfsight.kubeflow.package import PIPELINE_NAME, SUFFIXES, compile_package
from shelfsight.kubeflow.parameters import given_parameters
from shelfsight.pipeline.config.run_config import new_run_id
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError, ShelfsightError

TOKEN_VARIABLE = "SHELFSIGHT_KFP_TOKEN"
TIMEOUT_SECONDS = 10


def submit_run(
    package: Path | None,
    image: str | None,
    host: str,
    namespace: str | None,
    experiment: str,
    config_file: Path | None,
    flags: dict[str, Any],
) -> dict[str, str]:
    """What the flags and the file leave open keeps the package's default."""
    if bool(package) == bool(image):
        raise InputError("Name a package, or --image to compile one with the default settings.")
    if package and not (package.is_file() and package.suffix in SUFFIXES):
        raise InputError(
            f"{package} is not a .yaml file. `shelfsight kubeflow compile` writes one."
        )
    parameters = given_parameters(config_file, flags)
    host, token = host.strip().partition("#")[0].rstrip("/"), os.environ.get(TOKEN_VARIABLE, "")
    token = token.strip()
    _require_pipelines_at(host, token)
    with TemporaryDirectory() as folder:
        if not package:
            package = Path(folder, "shelfsight.yaml")
            compile_package(package, config_file, flags | {"image": image})
        try:
            with redirect_stdout(io.StringIO()), warnings.catch_warnings():  # The client prints.
                warnings.simplefilter("ignore", FutureWarning)
                client = kfp.Client(host, existing_token=token, namespace=namespace or "kubeflow")
                ids = _upload(client, package, namespace)
                experiment_id = client.create_experiment(experiment, None, namespace).experiment_id
                title = f"{parameters.get('name', PIPELINE_NAME)} {new_run_id()}"
                run = client.run_pipeline(experiment_id, title, params=parameters, **ids)
        except ApiException as error:
            raise ShelfsightError(
                f"Kubeflow Pipelines at {host} answered {error.status}: "
                f"{(error.body or error.reason)[:1000]}"
            ) from error
        except urllib3.exceptions.HTTPError as error:
            raise ShelfsightError(f"The connection to {host} broke: {error}") from error
    return {"run_id": run.run_id, **ids, "url": f"{host}/#/runs/details/{run.run_id}"}


def _require_pipelines_at(host: str, token: str) -> None:
    """The client has no time limit, and retries a wrong address with a traceback each time."""
    try:
        url = urllib3.util.parse_url(host)
    except urllib3.exceptions.LocationParseError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth or url.query:
        raise InputError(
            f"--host must look like http://localhost:8080, with any token in {TOKEN_VARIABLE}."
        )
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with urllib3.PoolManager(headers=headers, timeout=TIMEOUT_SECONDS, retries=False) as pool:
            answer = pool.request("GET", f"{host}/apis/v2beta1/healthz", redirect=False)
    except urllib3.exceptions.HTTPError as error:
        raise ShelfsightError(
            f"Kubeflow Pipelines does not answer at {host} ({error.__context__ or error}). Check "
            "--host, or run `kubectl port-forward -n kubeflow svc/ml-pipeline-ui 8080:80`."
        ) from error
    if answer.status in (401, 403) or answer.get_redirect_location():
        raise ShelfsightError(f"{host} asks for a login. Put a valid token in {TOKEN_VARIABLE}.")
    if answer.status != 200 or "json" not in answer.headers.get("Content-Type", ""):
        raise ShelfsightError(
            f"{host} is not the API of Kubeflow Pipelines 2 (status {answer.status}). "
            "In a full Kubeflow, the address ends in /pipeline."
        )


def _upload(client: kfp.Client, package: Path, namespace: str | None) -> dict[str, str]:
    """A version is named by its package's digest, so that the same one is not uploaded again."""
    known = client.list_pipelines(filter=_named(PIPELINE_NAME), namespace=namespace).pipelines
    [pipeline, *_] = known or [client.upload_pipeline(str(package), PIPELINE_NAME, None, namespace)]
    name, pipeline_id = f"{PIPELINE_NAME}-{file_digest(package)[:12]}", pipeline.pipeline_id
    known = client.list_pipeline_versions(pipeline_id, filter=_named(name)).pipeline_versions
    [version, *_] = known or [client.upload_pipeline_version(str(package), name, pipeline_id)]
    return {"pipeline_id": pipeline_id, "version_id": version.pipeline_version_id}


def _named(name: str) -> str:
    return json.dumps(
        {"predicates": [{"key": "display_name", "operation": "EQUALS", "stringValue": name}]}
    )
