# Profiles every process of every node. Its namespace must allow privileged pods, for hostPID.
#     kubectl create secret generic sonde --from-literal=SONDE_PUSH_TOKEN=...    # if needed
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sonde
spec:
  selector:
    matchLabels: { app: sonde }
  template:
    metadata:
      labels: { app: sonde }
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: sonde
          image: sonde:0.1.0
          args: [record, --all, --rotate, "15", --push, $(URL), --tag, host=$(NODE)]
          env:
            - { name: URL, value: "http://pyroscope:4040" }
            - { name: SONDE_CACHE_DIR, value: /var/cache/sonde }
            - name: NODE
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          envFrom:
            - secretRef: { name: sonde, optional: true }
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The runtimes' profile forbids looking at processes outside the container.
            appArmorProfile: { type: Unconfined }
            # sonde.service says what the first six are for, and which kernels want SYS_ADMIN too.
            # IPC_LOCK stands in for a limit on locked memory, which a pod cannot set.
            # The processes that read debug info and that push give all of them up.
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, IPC_LOCK]
          resources:
            requests: { cpu: 20m, memory: 128Mi }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/sonde }
      volumes:
        - { name: cache, emptyDir: {} }
