FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /out/bin/ ./cmd/leveret ./cmd/loadgen \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /var/lib/leveret
ENV PATH=/usr/local/bin
ENV LEVERET_DATA_DIR=/var/lib/leveret
ENV LEVERET_LISTEN=:5672
ENV LEVERET_HTTP_LISTEN=:15672
# guest could not log in from outside, so the broker does not start without a password.
ENV LEVERET_FIRST_USER=admin
USER 65532:65532
VOLUME /var/lib/leveret
EXPOSE 5672 15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["leveret", "ready"]
ENTRYPOINT ["leveret"]
CMD ["serve"]
