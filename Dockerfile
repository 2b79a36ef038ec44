FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN rustup target add wasm32-wasip2 && cargo install --locked --path host/cli --root /usr/local

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates openssh-client && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 1000 --create-home --home-dir /var/lib/airlock airlock
COPY --from=build /usr/local/bin/airlock /usr/local/bin/
USER 1000
WORKDIR /var/lib/airlock
EXPOSE 8080
ENTRYPOINT ["airlock"]
CMD ["serve"]
