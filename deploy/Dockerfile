# The image that daemonset.yaml and sidecar.yaml name.
#     scripts/package && docker build -t sonde:0.1.0 -f deploy/Dockerfile build/packages
FROM debian:12-slim
COPY sonde_*.deb /tmp/
RUN apt-get update && apt-get install -y /tmp/sonde_*.deb && rm -r /tmp/*.deb /var/lib/apt/lists/*
ENTRYPOINT ["sonde"]
