#!/usr/bin/env bash
# Builds the image `shelfsight` with no Docker daemon and no image registry. Run it as root.
# It needs buildah, debootstrap and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

# In place of python:3.11-slim-trixie. Debian 13's own Python is too new for TFX.
if ! buildah inspect --type image localhost/shelfsight-base >/dev/null 2>&1; then
    container=$(buildah from scratch)
    root=$(buildah mount "$container")
    debootstrap --variant=minbase --include=ca-certificates trixie "$root"
    rm -r "$root/usr/local" "$root"/var/cache/apt/archives/*.deb
    micromamba create -qy -p "$root/usr/local" --relocate-prefix /usr/local -c conda-forge python=3.11
    buildah commit --rm "$container" localhost/shelfsight-base
fi

# The build trusts what this machine trusts, such as a company's mirror. The image keeps none of it.
certificates=$(mktemp -d)
trap 'rm -r "$certificates"' EXIT
cp /etc/ssl/certs/ca-certificates.crt "$certificates"
printf '[global]\ncert = /etc/xdg/pip/ca-certificates.crt\n' > "$certificates/pip.conf"
buildah build --isolation chroot --layers --volume "$certificates:/etc/xdg/pip:ro" \
    --build-arg BASE=localhost/shelfsight-base -f kubeflow/Dockerfile -t shelfsight .
