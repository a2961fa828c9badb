# Profiles every node, and pushes to Pyroscope. Build the image from `.ci/package --static`, with
# CA certificates if the URL is https, and put its name and your server's URL below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfmon
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: perfmon
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perfmon
    spec:
      # To see the node's processes, and to open their files through /proc.
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: perfmon
          image: perfmon:0.1.0
          command: [perfmon, record, -a, --spool, /var/lib/perfmon]
          args: [--push, "http://pyroscope:4040", --label, "hostname=$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # A credential needs an https URL.
            - name: PERFMON_PUSH_AUTH
              valueFrom:
                secretKeyRef:
                  name: perfmon
                  key: auth
                  optional: true
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 20m
              memory: 150Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - name: spool
              mountPath: /var/lib/perfmon
      volumes:
        - name: spool
          hostPath:
            path: /var/lib/perfmon
            type: DirectoryOrCreate
