"""The user's Apache Beam options, on their way to the data and evaluation steps."""

import argparse
import io
import re
import socket
from collections.abc import Sequence
from contextlib import redirect_stderr
from urllib.parse import urlsplit

from shelfsight.support.errors import InputError

LOCAL_RUNNERS = ("direct", "switchingdirect", "fnapi")
_CLUSTER_RUNNERS = ("portable", "flink", "spark", "dataflow")
_A_WEEK = 7 * 24 * 3600
_PLUGIN = "--beam_plugin=shelfsight.pipeline.beam_worker.Settings"  # Beam imports only the module.


def check_beam_args(args: Sequence[str]) -> None:
    for arg in args:
        if not re.fullmatch(r"--\w[\w-]*(=.*)?", arg, re.DOTALL):
            raise ValueError(f"must look like --option=value, not {arg!r}")
    if "dask" in _runner(args):
        raise ValueError("DaskRunner is refused, because it loses records and reports success")
    in_containers = _option(args, "environment_type").upper() in ("", "DOCKER")
    has_image = _option(args, "sdk_container_image") or _option(args, "environment_config")
    if _runner(args) in _CLUSTER_RUNNERS and in_containers and not has_image:
        raise ValueError(
            "Beam's own worker image lacks Shelfsight. Add --sdk_container_image with the image "
            "of kubeflow/Dockerfile.beam, or --environment_type=EXTERNAL for a pool of workers"
        )


def ask_beam_about(args: Sequence[str]) -> None:
    """Refuses what only Beam can judge, before a component has run."""
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners import create_runner

    try:
        with redirect_stderr(io.StringIO()) as complaint:
            runner = PipelineOptions(list(args)).get_all_options()["runner"]
        if runner:
            create_runner(runner)
    except SystemExit:
        raise InputError(
            f"--beam-arg: {complaint.getvalue().rpartition('error: ')[2].strip()}"
        ) from None
    except (ValueError, ImportError) as error:
        raise InputError(f"--beam-arg: {error}") from error
    if endpoint := _option(args, "job_endpoint"):
        try:
            address = urlsplit(f"//{endpoint}")
            socket.create_connection((address.hostname, address.port or 0), timeout=30).close()
        except (OSError, ValueError) as error:
            raise InputError(f"--beam-arg: no job service answers at {endpoint}: {error}") from None


def runs_on_this_machine(args: Sequence[str]) -> bool:
    return _runner(args) in LOCAL_RUNNERS


def runs_in_this_process(args: Sequence[str]) -> bool:
    return runs_on_this_machine(args) and "--direct_running_mode=multi_processing" not in args


def component_beam_args(args: Sequence[str]) -> list[str]:
    if not args:
        return []
    # Unless it is told an image, TFX packs itself for the workers to install, at 3 s a component.
    ours = [f"--sdk_container_image={_option(args, 'environment_config') or 'unused'}", _PLUGIN]
    if _option(args, "job_endpoint"):  # Beam's 60 s end a whole job on some job services.
        ours.append(f"--job_server_timeout={_A_WEEK}")
    # DirectRunner would download Prism.
    return [*ours, *args, *["--runner=FnApiRunner"] * runs_on_this_machine(args)]


def _option(args: Sequence[str], name: str) -> str:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument(f"--{name}", nargs="?", const="", default="")
    return getattr(parser.parse_known_args(args)[0], name)


def _runner(args: Sequence[str]) -> str:
    """The runner as Beam finds it: by class or path, in any case, with or without "Runner"."""
    return (_option(args, "runner") or "direct").rpartition(".")[2].lower().removesuffix("runner")
