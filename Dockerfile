# Any image with Python 3.11 or later, glibc and CA certificates will do, if it has a C compiler or apt.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ONLY_BINARY=:all:
WORKDIR /source
RUN command -v cc || { apt-get update -qq && apt-get install -y -qq --no-install-recommends gcc libc6-dev; }

# Two environments, so that neither pip nor the build tools reach the image.
COPY requirements/build.txt requirements/image.txt requirements/runtime.txt requirements/
RUN python -m venv /opt/tools \
    && python -m venv --without-pip /opt/tailrace \
    && /opt/tools/bin/pip install --require-hashes -r requirements/build.txt -r requirements/runtime.txt \
    && /opt/tools/bin/pip --python /opt/tailrace/bin/python install --require-hashes -r requirements/image.txt

COPY . .
RUN TAILRACE_COMPILE=required /opt/tools/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist . \
    && /opt/tools/bin/pip --python /opt/tailrace/bin/python install --no-deps dist/*.whl

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Tailrace" \
      org.opencontainers.image.description="Reshape and anonymize Kafka streams from a YAML file, exactly once."
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin tailrace
COPY --from=build /opt/tailrace /opt/tailrace
# A crash in native code prints each thread's stack, which holds no values.
ENV PATH=/opt/tailrace/bin:$PATH PYTHONUNBUFFERED=1 PYTHONFAULTHANDLER=1 TAILRACE_HTTP_HOST=0.0.0.0
WORKDIR /etc/tailrace

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["tailrace"]
CMD ["--help"]
