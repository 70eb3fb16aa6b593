# One image for the six services and the client. Build it from the checkout's root.
ARG BASE=docker.io/library/debian:13-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --home-dir /tmp --no-create-home bornage \
    && install --directory --owner bornage --group bornage /models

COPY LICENSE README.md constraints.txt pyproject.toml /source/
COPY src /source/src
COPY services /source/services
RUN python3 -m venv /opt/bornage \
    && /opt/bornage/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[services]' \
    && rm -rf /source

# The libraries would start a thread for every core of the node, whatever the container may use.
# A tile is copied often on its way, and by default each copy would take fresh pages from the kernel.
ENV PATH=/opt/bornage/bin:/usr/local/bin:/usr/bin:/bin \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 \
    GLIBC_TUNABLES=glibc.malloc.arena_max=2:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=134217728:glibc.malloc.hugetlb=1 \
    AWS_EC2_METADATA_DISABLED=true PYTHONUNBUFFERED=1
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["bornage"]
CMD ["--help"]
