# From the repository's root: docker build -f cluster/Dockerfile -t raysearch .
FROM python:3.14-slim-bookworm

# KubeRay's probes use wget, and the VM launcher rsync.
RUN apt-get update && apt-get install -y --no-install-recommends rsync wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY raysearch /src/raysearch
COPY trainables /src/trainables
COPY search_spaces /src/search_spaces
RUN pip install --no-cache-dir /src && useradd --create-home --uid 1000 ray

USER ray
WORKDIR /home/ray
# With this file, a Ray head does not ask cloud metadata addresses who its provider is.
RUN echo '{}' > ray_bootstrap_config.yaml && mkdir mlflow
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true HF_HUB_DISABLE_TELEMETRY=1
CMD ["raysearch", "--help"]
