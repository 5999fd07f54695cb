# From the root of the checkout: docker build -f deploy/Dockerfile -t dimbal:0.1.0 .
FROM python:3.11-slim AS amd64
# Kernels are compiled for a kind of CPU, not for the one that builds the image. This kind has AVX2.
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx2,+fma

FROM python:3.11-slim AS arm64
ENV NUMBA_CPU_NAME=generic

# hadolint ignore=DL3006
FROM ${TARGETARCH}

ARG EXTRAS=s3,boost
RUN --mount=source=.,target=/source pip install --no-cache-dir "/source[${EXTRAS}]"

RUN useradd --uid 10001 --create-home dimbal && install -d -o dimbal -g dimbal /srv/dimbal
USER 10001
WORKDIR /srv/dimbal
ENV NUMBA_CACHE_DIR=/home/dimbal/numba
RUN --mount=source=deploy/warm_up.py,target=/warm_up.py python /warm_up.py
# Workers then reuse the memory of freed blocks.
ENV MALLOC_TRIM_THRESHOLD_=134217728 MALLOC_MMAP_THRESHOLD_=33554432

CMD ["dimbal", "--help"]
