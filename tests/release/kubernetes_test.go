//go:build real

package release_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// TestRealKubernetesManifest applies the manifest to a real API server, under the
// strictest profile for pods. There is no node, so it then runs the pod's command itself.
func TestRealKubernetesManifest(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	kubectl := startCluster(t)
	kubectl("create", "namespace", "strict")
	kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/warn=restricted")
	kubectl("apply", "-n", "strict", "--validate=strict", "--warnings-as-errors", "-f", filepath.Join(h.Root(), "examples", "deploy", "kubernetes.yaml"))
	pod := gjson.Get(kubectl("get", "-n", "strict", "deployment", "mcp", "-o", "json"), "spec.template")
	h.Want(t, gjson.Parse(kubectl("get", "-n", "strict", "service", "mcp", "-o", "json")), "spec.selector|@ugly", pod.Get("metadata.labels|@ugly").Raw)

	container, secret := pod.Get("spec.containers.0"), t.TempDir()
	for _, name := range []string{"tokens", "session-key"} {
		h.Check(t, os.WriteFile(filepath.Join(secret, name), []byte("0123456789abcdef0123456789abcdef"), 0o644))
	}
	var args []string
	for _, arg := range container.Get("args").Array() {
		args = append(args, strings.Replace(arg.Str, container.Get(`volumeMounts.#(name=="tokens").mountPath`).Str, secret, 1))
	}
	server := h.Command(t, "mcp-http", args...)
	server.Env = append(server.Env, "MCP_HOST=0.0.0.0", "PATH="+filepath.Dir(h.NPM(t, "mcp-server-everything"))+":"+os.Getenv("PATH"))
	h.Start(t, server)
	probe, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		"http://127.0.0.1:"+container.Get("ports.0.containerPort").Raw+container.Get("readinessProbe.httpGet.path").Str, nil)
	h.Check(t, err)
	probe.Host = "pod.example" // a probe names the pod, and has no token
	h.Eventually(t, "the pod was ready", func() bool {
		response, err := http.DefaultClient.Do(probe)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// startCluster starts etcd and an API server, and returns a kubectl for them.
func startCluster(t *testing.T) (kubectl func(args ...string) string) {
	dir := t.TempDir()
	shell(t, `cd "$1"; openssl genrsa -out key 2048; echo admin,admin,1,system:masters >tokens`, dir)
	h.Start(t, h.Command(t, "etcd", "--unsafe-no-fsync"))
	api := h.Command(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=tokens",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key")
	api.Dir = dir
	h.Start(t, api)
	try := func(args ...string) ([]byte, error) {
		login := []string{"--server=https://127.0.0.1:6443", "--token=admin", "--certificate-authority=" + filepath.Join(dir, "apiserver.crt")}
		return h.Command(t, "kubectl", append(login, args...)...).CombinedOutput()
	}
	h.Eventually(t, "the API server was ready", func() bool {
		_, err := try("get", "--raw=/readyz")
		return err == nil
	})
	return func(args ...string) string {
		out, err := try(args...)
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
}
