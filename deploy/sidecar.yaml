# Profiles one program with no privileges at all: it preloads libsonde, and a sidecar pushes its
# files. The program's image needs glibc 2.36 or later and zlib. It needs Kubernetes 1.29 or later,
# which stops the sidecar after the program. So it also pushes the journal that SIGTERM leaves.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  securityContext:
    runAsUser: 1000
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
  initContainers:
    - name: copy-library
      image: sonde:0.1.0
      command: [sh, -c, "cp /usr/lib/libsonde-preload.so /sonde && mkdir -p /sonde/profiles"]
      securityContext: &confined
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts: &shared
        - { name: sonde, mountPath: /sonde }
    - name: push
      image: sonde:0.1.0
      restartPolicy: Always
      args: [push, --watch, /sonde/profiles, --delete, --service, shop, --spool, /sonde/spool]
      env:
        - { name: SONDE_PUSH_URL, value: "http://pyroscope:4040" }
      envFrom:
        - secretRef: { name: sonde, optional: true }
      securityContext: *confined
      volumeMounts: *shared
  containers:
    - name: shop
      image: shop:latest
      env:
        - { name: LD_PRELOAD, value: /sonde/libsonde-preload.so }
        - { name: SONDE_OUTPUT, value: /sonde/profiles/%p-%t.pb.gz }
        - { name: SONDE_ROTATE, value: "15" }
      securityContext: *confined
      volumeMounts: *shared
  volumes:
    - { name: sonde, emptyDir: {} }
