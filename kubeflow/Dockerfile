# The `shelfsight` command, and the image of Kubeflow's steps. From the repository's root:
#   docker build --platform linux/amd64 -f kubeflow/Dockerfile -t shelfsight .

# TFX 1.21 needs Python 3.11 and the glibc of Debian 13.
FROM python:3.11-slim-trixie AS base
ENV PATH=/opt/venv/bin:$PATH

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
RUN python3 -m venv /opt/venv
WORKDIR /opt/shelfsight
COPY . .
RUN pip install --no-cache-dir -r requirements.txt
# `--build-arg CUDA=1` adds NVIDIA's libraries, without which TensorFlow sees no GPU.
ARG CUDA=""
RUN if [ -n "$CUDA" ]; then pip install --no-cache-dir "tensorflow[and-cuda]"; fi
RUN python3 -m compileall -q .

FROM base
COPY --from=build /opt /opt
RUN useradd --uid 1000 --user-group --home-dir /tmp shelfsight \
    && install -d -o 1000 -g 1000 /work
# The weights stay in the mounted folder, and any `--user` can write to HOME.
ENV HOME=/tmp HF_HOME=/work/.cache/huggingface
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["shelfsight"]
CMD ["--help"]
