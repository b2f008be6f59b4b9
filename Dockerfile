# Any image with Python 3.11 or later as python3, and its venv module.
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/capmox-py
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY capmox_py capmox_py
RUN /opt/capmox-py/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/capmox-py/bin/pip uninstall --yes pip

FROM ${BASE}
COPY --from=build /opt/capmox-py /opt/capmox-py
ENV PATH=/opt/capmox-py/bin:$PATH PYTHONUNBUFFERED=1
# By number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["capmox-py"]
