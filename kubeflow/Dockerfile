# The `shelfsight` command, and the image of Kubeflow's steps. From the repository's root:
#   docker build --platform linux/amd64 -f kubeflow/Dockerfile -t shelfsight .
# TFX 1.21 needs Python 3.11 and the glibc of Debian 13.
ARG BASE=docker.io/library/python:3.11-slim-trixie
FROM $BASE AS base
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/sbin:/usr/bin

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
RUN python3 -m venv /opt/venv
WORKDIR /src
# The packages come first, so that a change to the source does not install them again.
COPY pyproject.toml requirements.txt ./
RUN python3 -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], sep='\n')" > needed.txt \
    && grep == requirements.txt > pins.txt \
    && pip install --no-cache-dir -r needed.txt -c pins.txt
# `--build-arg CUDA=1` adds NVIDIA's libraries, without which TensorFlow sees no GPU.
ARG CUDA=""
RUN if [ -n "$CUDA" ]; then pip install --no-cache-dir "tensorflow[and-cuda]"; fi
COPY . .
RUN pip install --no-cache-dir --no-deps .

FROM base
# FriBiDi lets Pillow draw Arabic and Hebrew labels.
RUN apt-get update && apt-get install --yes --no-install-recommends libfribidi0 libmariadb3 \
    && rm -r /var/lib/apt/lists/*
COPY --from=build /opt/venv /opt/venv
RUN useradd --uid 1000 --user-group --home-dir /tmp shelfsight \
    && install -d -o 1000 -g 1000 /work
# The weights stay in the mounted folder, and any `--user` can write to HOME.
ENV HOME=/tmp HF_HOME=/work/.cache/huggingface
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["shelfsight"]
CMD ["--help"]
