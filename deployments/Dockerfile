# One image for every part, so that their versions match. Build it from the repository's root:
#
#   docker build -f deployments/Dockerfile -t tcdf .
#
# On Linux, PyPI's torch brings its own CUDA libraries, so the image also serves GPU workers.
FROM python:3.11-slim

COPY . /usr/src/tcdf
RUN pip install --no-cache-dir --constraint /usr/src/tcdf/constraints.txt "/usr/src/tcdf[delta,iceberg]" \
    && useradd --create-home --uid 1000 tcdf \
    && install -d -o tcdf /home/tcdf/.prefect /home/tcdf/.numba /data /data/graphs

# The two MALLOC limits replace Dask's, under which glibc hands each large array back to the system.
ENV DO_NOT_TRACK=1 \
    MALLOC_MMAP_THRESHOLD_=33554432 \
    MALLOC_TRIM_THRESHOLD_=67108864 \
    NUMBA_CACHE_DIR=/home/tcdf/.numba \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false

USER 1000
WORKDIR /home/tcdf
CMD ["tcdf", "--help"]
