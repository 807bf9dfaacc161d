# The full image has the C++ compiler that wordllama is built with.
FROM python:3.14 AS build
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/ctxmode \
    && /opt/ctxmode/bin/pip install --no-cache-dir --require-hashes -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY proxy proxy
RUN /opt/ctxmode/bin/pip install --no-cache-dir --no-index --no-build-isolation '.[cluster]'

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home ctxmode && install -d -o ctxmode -m 700 /data
COPY --from=build /opt/ctxmode /opt/ctxmode
ENV PATH=/opt/ctxmode/bin:$PATH \
    CTXMODE_HOST=0.0.0.0 \
    CTXMODE_PORT=8484 \
    CTXMODE_DATA_DIR=/data
USER ctxmode
VOLUME /data
EXPOSE 8484
HEALTHCHECK --interval=15s --start-period=10s CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['CTXMODE_PORT']), timeout=5); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["ctxmode"]
CMD ["serve"]
