# From the root of a clone: make build && docker build -f examples/kubernetes/Dockerfile -t housekeep bin
FROM gcr.io/distroless/static-debian12:nonroot
COPY housekeep /usr/local/bin/housekeep
ENTRYPOINT ["housekeep"]
