FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/worldbake UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
WORKDIR /source
# The libraries first, so that a change of the source does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra dask --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra dask --no-editable

FROM python:3.11-slim-bookworm
# rasterio's wheel needs libexpat.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 worldbake && install -d -o worldbake /data
COPY --from=build /opt/worldbake /opt/worldbake
ENV PATH=/opt/worldbake/bin:$PATH PREFECT_SERVER_ANALYTICS_ENABLED=false DO_NOT_TRACK=1
USER worldbake
WORKDIR /data
# Compile the kernels now, by baking each preset small. It also proves that the image works.
RUN for preset in /opt/worldbake/lib/python3.11/site-packages/worldbake_pipeline/config/presets/*.toml; do \
        worldbake bake "$preset" --set size=300 --set region_size=256 --out /tmp/warm || exit 1; \
    done \
    && worldbake check /tmp/warm && worldbake preview /tmp/warm --pixels 64 --out /tmp/warm/small.png \
    && rm -r /tmp/warm
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
# This address needs WORLDBAKE_TOKEN.
CMD ["worldbake", "serve", "--data", "/data", "--host", "0.0.0.0", "--port", "8000"]
