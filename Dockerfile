ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        ca-certificates cmake gcc libc6-dev make pkg-config \
        libevent-dev libhiredis-dev libinih-dev libjansson-dev liblmdb-dev \
        librabbitmq-dev libssl-dev libxxhash-dev uthash-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN cmake -S . -B /build -DCMAKE_INSTALL_PREFIX=/usr \
    && cmake --build /build --target amqp-dedup --parallel "$(nproc)" \
    && DESTDIR=/image cmake --install /build --strip \
    && deploy/image-root /image

FROM scratch
LABEL org.opencontainers.image.title="amqp-dedup" \
      org.opencontainers.image.description="AMQP 0-9-1 proxy that drops duplicate publishes"
COPY --from=build /image /
# In the environment, so that `amqp-dedup stats` finds the admin socket with no flag. A folder
# below the volume, so that the proxy creates it, private, whoever owns the volume.
ENV PATH=/usr/bin AMQP_DEDUP_STORE=/data/store
# Numeric, or Kubernetes can't verify runAsNonRoot.
USER 65532:65532
VOLUME /data
EXPOSE 5673 9673
ENTRYPOINT ["amqp-dedup"]
