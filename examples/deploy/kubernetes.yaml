# The image of the Dockerfile beside this file, as replicas behind the HAProxy
# Kubernetes Ingress Controller. Push the image, set its name and the host below, and:
#
#   kubectl create secret generic mcp-tokens --from-literal=tokens="ada $(openssl rand -hex 32)" \
#     --from-literal=session-key="$(openssl rand -hex 32)"
#   kubectl create secret tls mcp-tls --cert=site.crt --key=site.key
#   kubectl apply -f kubernetes.yaml
#
# Set tls-alpn to http/1.1 in the controller's ConfigMap; haproxy.cfg says why.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: mcp}
  template:
    metadata:
      labels: {app: mcp}
    spec:
      automountServiceAccountToken: false
      # The pod's pause process then reaps what a server leaves behind.
      shareProcessNamespace: true
      # Longer than -drain-delay, -drain and the servers' own exit.
      terminationGracePeriodSeconds: 45
      containers:
        - name: mcp-http
          image: example.com/mcp-http:1
          args: [-token-file, /run/mcp/tokens, -session-key, /run/mcp/session-key, -log, "-",
                 -max-sessions, "16", -drain-delay, 5s, --, mcp-server-everything]
          ports:
            - {name: http, containerPort: 8818}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            # /readyz may have to start the server.
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tokens, mountPath: /run/mcp, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tokens, secret: {secretName: mcp-tokens}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: mcp
  annotations:
    haproxy.org/timeout-server: 5m
    haproxy.org/backend-config-snippet: |
      stick-table type string len 32 size 100k expire 24h
      stick store-response res.hdr(mcp-session-id)
      stick on req.hdr(mcp-session-id)
      stick match url_param(sessionId)
      option httpclose
      option redispatch 1
spec:
  selector: {app: mcp}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mcp
spec:
  ingressClassName: haproxy
  tls:
    - {hosts: [mcp.example.com], secretName: mcp-tls}
  rules:
    - host: mcp.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: mcp, port: {name: http}}
