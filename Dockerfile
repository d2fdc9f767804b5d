# Any image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/tracelens
COPY requirements.txt /source/
RUN /opt/tracelens/bin/pip install --no-cache-dir --no-deps --require-hashes -r /source/requirements.txt
COPY . /source
RUN /opt/tracelens/bin/pip install --no-cache-dir --no-deps /source
RUN /opt/tracelens/bin/tracelens install-encoder --optional

FROM ${BASE}
RUN useradd --uid 10001 --create-home tracelens && install -d -o tracelens -m 700 /data
COPY --from=build /opt/tracelens /opt/tracelens
ENV PATH=/opt/tracelens/bin:$PATH TRACELENS_DATA=/data TRACELENS_HOST=0.0.0.0 TRACELENS_PORT=8000
USER tracelens
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['TRACELENS_PORT'])); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tracelens"]
CMD ["serve"]
