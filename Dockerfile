FROM debian:12-slim AS build
COPY . /source
RUN /source/dev package

# The image is the Debian package, whose dependencies bring the libraries and redis-server.
FROM debian:12-slim
COPY --from=build /source/build-package/*.deb /tmp/
# curl is for health checks.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /tmp/*.deb curl \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home agui-gateway \
    && install -d -o agui-gateway -g agui-gateway -m 700 /var/lib/agui-gateway

USER 10001:10001
WORKDIR /var/lib/agui-gateway
EXPOSE 9081
ENTRYPOINT ["agui-gateway"]
CMD ["--config", "/etc/agui-gateway/gateway.yaml", "--listen", "0.0.0.0:9081"]
