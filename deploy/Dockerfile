# From the top of the repository:  docker build -f deploy/Dockerfile -t kube-teardown .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY flows flows
COPY tasks tasks
COPY kube_teardown kube_teardown
RUN python -m venv /opt/kube-teardown && /opt/kube-teardown/bin/pip install --no-cache-dir '.[aws]'

FROM python:3.11-slim
COPY --from=build /opt/kube-teardown /opt/kube-teardown
WORKDIR /app
COPY prefect.yaml ./
ENV PATH=/opt/kube-teardown/bin:$PATH HOME=/tmp PREFECT_HOME=/tmp/prefect DO_NOT_TRACK=1
USER 65532:65532
CMD ["prefect", "worker", "start", "--pool", "kube-teardown", "--type", "process", "--limit", "8"]
