FROM python:3.15-slim

RUN useradd --create-home --uid 1000 batchdeck && install -d -o batchdeck /data

WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY app app
COPY templates templates
COPY static static
COPY migrations migrations
RUN pip install --no-cache-dir -c requirements.lock '.[oidc]'

USER batchdeck
WORKDIR /data
ENV BATCHDECK_DATA_DIR=/data BATCHDECK_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000

HEALTHCHECK --interval=30s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["batchdeck", "serve"]
