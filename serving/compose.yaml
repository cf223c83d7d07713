# Stock TF Serving and the web app, over the models of a work folder:
#   MODEL_NAME=products WORKDIR="$PWD/shelfsight-runs" docker compose -f serving/compose.yaml up
name: shelfsight

services:
  models:
    # No older than the TensorFlow that exported the model, where such an image exists.
    image: tensorflow/serving:${TF_SERVING_VERSION:-2.20.0}
    platform: linux/amd64 # Neither TF Serving nor TFX has a build for Linux on Arm.
    environment:
      MODEL_NAME: ${MODEL_NAME:?set it to a folder name under WORKDIR/models}
    command: [--enable_grpc_healthcheck_service=true]
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - &models
        type: bind
        source: ${WORKDIR:-../shelfsight-runs}/models
        target: /models
        read_only: true
        bind:
          create_host_path: false
    restart: unless-stopped

  web:
    build:
      context: ..
      dockerfile: kubeflow/Dockerfile
    platform: linux/amd64
    environment:
      SHELFSIGHT_API_KEY: ${SHELFSIGHT_API_KEY:-}
    command:
      - web
      - --host=0.0.0.0
      - --server=models:8500
      - --name=${MODEL_NAME}
      - --workdir=/
      - --reports=${WEB_REPORTS:-nobody}
    ports:
      - ${WEB_HOST:-127.0.0.1}:8000:8000
    volumes:
      - *models # For the reports.
    read_only: true
    tmpfs: [/tmp]
    depends_on: [models]
    stop_grace_period: 30s
    restart: unless-stopped
