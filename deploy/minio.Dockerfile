# MinIO, from conda-forge's package, since MinIO publishes no images any more. Build it from the checkout's root.
ARG BASE=docker.io/library/debian:13-slim
FROM ${BASE} AS package

# The version that `make up` runs too.
ARG MINIO=2025.01.20.14.49.07
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && python3 -m venv /rattler \
    && /rattler/bin/pip install --no-cache-dir py-rattler
COPY scripts/install_package.py /
RUN /rattler/bin/python /install_package.py "minio-server=${MINIO}" /package \
    && mkdir /licenses \
    && find /root/.cache/rattler -path '*/minio-server-*/info/licenses/*' -type f -exec cp {} /licenses ';'

FROM ${BASE}
COPY --from=package /package/bin/minio /usr/local/bin/minio
COPY --from=package /licenses /usr/local/share/doc/minio
ENV PATH=/usr/local/bin:/usr/bin:/bin MINIO_UPDATE=off
USER 1000:1000
ENTRYPOINT ["minio"]
CMD ["--help"]
