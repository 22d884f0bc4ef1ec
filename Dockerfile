FROM golang:1.26.8 AS build
WORKDIR /src
ENV CGO_ENABLED=0
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -ldflags='-s -w' -o /out/ ./cmd/... && \
    GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o examples/pricing/quotes.wasm ./examples/pricing/quotes
# A published port cannot reach the container's own loopback. The webhook checks no
# signature, so publish it only on yours.
RUN sed -i 's/webhook_port:/webhook_host: 0.0.0.0, &/' examples/pricing/pricing.agent

FROM alpine:3.23.3
# The volume at /data takes its owner from this directory. Compiled plugins go there too.
RUN apk add --no-cache ca-certificates tzdata && \
    adduser -D -u 10001 unstitch && \
    install -d -o unstitch -g unstitch -m 700 /data
COPY --from=build /out/ /usr/local/bin/
COPY --from=build /src/examples/pricing /agents/pricing
ENV UNSTITCH_DATA=/data/host XDG_CACHE_HOME=/data/cache
USER unstitch
WORKDIR /agents
EXPOSE 9783 9784
ENTRYPOINT ["unstitch-host"]
CMD ["start", "pricing/pricing.agent", "--api-host", "0.0.0.0"]
