package operate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// The tests here run the commands, variables and probes of the Dockerfile and of
// deploy/, with their paths below a temporary root and their ports on loopback.

// lines returns what follows each start of a line in a file of the repository.
func lines(t *testing.T, path, start string) (rests []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+start+`(.*)$`).FindAllSubmatch(text, -1) {
		rests = append(rests, string(match[1]))
	}
	if rests == nil {
		t.Fatalf("no line of %s starts with %q", path, start)
	}
	return rests
}

// imageArguments returns the arguments of leveret in instructions of the Dockerfile.
func imageArguments(t *testing.T, instructions ...string) (words []string) {
	for _, instruction := range instructions {
		var more []string
		must(t, json.Unmarshal([]byte(lines(t, "Dockerfile", instruction+" ")[0]), &more))
		words = append(words, more...)
	}
	equal(t, "program", words[0], "leveret")
	return words[1:]
}

// A deployment is a broker's process below a temporary root.
type deployment struct {
	t       *testing.T
	root    string
	env     []string
	process *command
	url     string
}

func newDeployment(t *testing.T, env []string) *deployment {
	parallelWithoutRace(t)
	d := &deployment{t: t, root: t.TempDir()}
	for _, pair := range env {
		d.env = append(d.env, strings.Replace(pair, "=/", "="+d.root+"/", 1))
	}
	d.env = append(d.env, "LEVERET_LISTEN=127.0.0.1:0", "LEVERET_HTTP_LISTEN=127.0.0.1:0")
	return d
}

var readyLine = regexp.MustCompile(`ready.* amqp=.* http=(\S+)|"ready".*"http":"([^"]+)"`)

// start returns when the broker has told systemd that it is ready.
func (d *deployment) start(args []string) {
	// The path of a socket is limited to about 100 bytes.
	path := filepath.Join(os.TempDir(), unique())
	systemd, err := net.ListenPacket("unixgram", path)
	must(d.t, err)
	defer os.Remove(path)
	defer systemd.Close()

	log, err := os.Create(filepath.Join(d.root, "log"))
	must(d.t, err)
	defer log.Close()
	d.process = leveretCommand(d.t, append(slices.Clip(d.env), "NOTIFY_SOCKET="+path), args...)
	d.process.Stderr = log
	d.process.start()

	must(d.t, systemd.SetDeadline(time.Now().Add(patience)))
	state := make([]byte, 64)
	n, _, err := systemd.ReadFrom(state)
	logged, _ := os.ReadFile(log.Name())
	match := readyLine.FindStringSubmatch(string(logged))
	if err != nil || string(state[:n]) != "READY=1" || match == nil {
		d.t.Fatalf("systemd got %q, %v, after this log:\n%s", state[:n], err, logged)
	}
	lacks(d.t, string(logged), "ignoring an environment variable")
	d.url = "http://" + match[1] + match[2]
}

// exec prepares a command beside the broker, with its variables.
func (d *deployment) exec(args ...string) *command {
	return leveretCommand(d.t, append(slices.Clip(d.env), "LEVERET_URL="+d.url), args...)
}

// stop checks that the broker exits cleanly, and has its data in the volume.
func (d *deployment) stop(volume string) {
	must(d.t, d.process.Process.Signal(syscall.SIGTERM))
	d.process.exits(0)
	d.exec("check", "--data-dir", filepath.Join(d.root, volume)).says(0, "is sound")
}

func TestImageNeedsAPasswordAndReportsItsHealth(t *testing.T) {
	d := newDeployment(t, lines(t, "Dockerfile", "ENV "))
	serve, check := imageArguments(t, "ENTRYPOINT", "CMD"), imageArguments(t, "HEALTHCHECK .* CMD")
	d.exec(serve...).says(2, "LEVERET_FIRST_PASSWORD_FILE")

	d.env = append(d.env, "LEVERET_FIRST_PASSWORD=s3cret")
	d.start(serve)
	d.exec(append(check, "--timeout", patience.String())...).says(0, "ready")
	d.stop(lines(t, "Dockerfile", "VOLUME ")[0])
}

func TestReadyFailsWithTheCodeThatDockerKnows(t *testing.T) {
	parallelWithoutRace(t)
	for answer, handler := range map[string]http.HandlerFunc{
		"503":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"no answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		leveretCommand(t, nil, "ready", "--url", server.URL, "--timeout", patience.String()).says(1, "not ready", answer)
	}
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

func statefulContainer(t *testing.T) container {
	text, err := os.ReadFile("../../deploy/kubernetes.yaml")
	must(t, err)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var object struct {
			Kind string
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}
		must(t, decoder.Decode(&object))
		if object.Kind == "StatefulSet" {
			return object.Spec.Template.Spec.Containers[0]
		}
	}
}

func TestStatefulSetPassesItsProbesAndLetsItsAdministratorIn(t *testing.T) {
	c, image := statefulContainer(t), lines(t, "Dockerfile", "ENV ")
	// Kubernetes adds these for the service.
	env := append(slices.Clip(image), "LEVERET_PORT=tcp://127.0.0.1:5672", "LEVERET_SERVICE_HOST=127.0.0.1", "LEVERET_SERVICE_PORT_HTTP=15672")
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	ports, mounts := make(map[string]int), make(map[string]string)
	for _, port := range c.Ports {
		ports[port.Name] = port.Number
	}
	for _, mount := range c.Mounts {
		mounts[mount.Name] = mount.Path
	}
	listens := func(variable, port string) {
		t.Helper()
		contains(t, strings.Join(env, "\n")+"\n", fmt.Sprintf("%s=:%d\n", variable, ports[port]))
	}
	listens("LEVERET_LISTEN", "amqp")

	d := newDeployment(t, env)
	secret := filepath.Join(d.root, mounts["admin"])
	must(t, os.MkdirAll(secret, 0o700))
	must(t, os.WriteFile(filepath.Join(secret, "password"), []byte("s3cret\n"), 0o400))
	must(t, os.MkdirAll(filepath.Join(d.root, mounts["data"], "lost+found"), 0o700))
	if c.Args == nil {
		c.Args = imageArguments(t, "ENTRYPOINT", "CMD")
	}
	d.start(c.Args)
	for _, p := range []probe{c.Liveness, c.Readiness} {
		listens("LEVERET_HTTP_LISTEN", p.Get.Port)
		response, err := http.Get(d.url + p.Get.Path)
		must(t, err)
		must(t, response.Body.Close())
		equal(t, p.Get.Path, response.StatusCode, http.StatusOK)
	}
	users := d.exec("users", "list", "--json").objects()
	equal(t, "users", len(users), 1)
	equal(t, "the user", users[0]["name"], "admin")
	d.stop(mounts["data"])
}

func TestUnitTellsSystemdWhenItIsReady(t *testing.T) {
	const unit = "deploy/leveret.service"
	d := newDeployment(t, lines(t, unit, "Environment="))
	d.start(strings.Fields(lines(t, unit, `ExecStart=\S+/leveret `)[0]))
	d.exec("ready", "--timeout", patience.String()).exits(0)
	d.stop("/var/lib/" + lines(t, unit, "StateDirectory=")[0])
}
