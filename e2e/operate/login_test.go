package operate

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/testcert"
)

func TestPasswordComesFromAFileAVariableOrTheURL(t *testing.T) {
	parallelWithoutRace(t)
	b := newLeveret(t)
	const password = "p@ss:w/rd"
	user := b.addUser(password, "--tags", "administrator")
	run := func(env []string, args ...string) *command {
		return leveretCommand(t, append(env, "LEVERET_URL="+b.bareURL()), append([]string{"users"}, args...)...)
	}
	run(nil).exits(0) // as guest
	run([]string{"LEVERET_USER=" + user, "LEVERET_PASSWORD=" + password}).exits(0)
	run([]string{"LEVERET_PASSWORD_FILE=" + file(t, password+"\n")}, "-u", user).exits(0)
	run([]string{"LEVERET_PASSWORD=wrong"}, "-u", user, "--password-file", file(t, password)).exits(0)
	run(nil, "--url", strings.Replace(b.bareURL(), "//", "//"+url.UserPassword(user, password).String()+"@", 1)+"/api/").exits(0)
	run(nil, "-u", user).says(2, "--password-file", "LEVERET_PASSWORD")
	run([]string{"LEVERET_PASSWORD=wrong"}, "-u", user).says(4, user)
}

func TestNoErrorShowsAPassword(t *testing.T) {
	parallelWithoutRace(t)
	b := newLeveret(t)
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	with := func(url, password string) string { return strings.Replace(url, "//", "//ann:"+password+"@", 1) }
	for _, c := range []struct {
		code int
		args []string
	}{
		{4, []string{"status", "--url", with(b.bareURL(), "hunter2")}},
		{3, []string{"status", "--url", with(hangsUp.URL, "hunter2")}},
		{2, []string{"status", "--url", with(b.bareURL(), "1/hunter2")}},
		{2, []string{"status", "--url", with(b.bareURL(), "%hunter2")}},
		{2, []string{"status", with(b.bareURL(), "hunter2")}},
		{2, []string{"status", "--password=hunter2"}},
		{2, []string{"migrate", "--from", b.url, "--to", b.url, "--to-amqp", with("amqp://"+b.address(), "hunter2")}},
		{4, []string{"migrate", "--from", with(b.bareURL(), "hunter2"), "--to", hangsUp.URL}},
	} {
		lacks(t, leveretCommand(t, nil, c.args...).exits(c.code), "hunter2")
	}
}

func TestRedirectIsNotTakenForSuccess(t *testing.T) {
	parallelWithoutRace(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	leveretCommand(t, nil, "purge", "q", "--url", server.URL).says(1, "302")
}

func TestHTTPSNeedsATrustedCertificateAndKeepsAMQPEncrypted(t *testing.T) {
	parallelWithoutRace(t)
	files := testcert.NewAuthority(t).Write(t.TempDir(), "broker")
	from := newLeveret(t)
	from.connect().fill("q", nil, 2)
	withHTTPS := func(amqps string) *broker {
		b := startLeveret(t, from.uri.Vhost, func(cfg *leveret.Config) {
			cfg.TLS = leveret.TLSConfig{Listen: amqps, HTTP: true, CertFile: files.Cert, KeyFile: files.Key}
		})
		b.url = strings.Replace(b.url, "http", "https", 1)
		return b
	}
	to := withHTTPS("127.0.0.1:0")
	to.run("status").says(3, "certificate")
	to.run("status", "--ca-file", files.CA).exits(0)
	to.run("status", "--ca-file", files.Key).says(2, "no certificate")

	from.migrateTo(withHTTPS(""), "--ca-file", files.CA).says(1, "amqp/ssl", "--to-amqp")
	from.migrateTo(to, "--ca-file", files.CA).exits(0)
	to.connect().holds("q", "0", "1")
}

func TestTyposGetSuggestions(t *testing.T) {
	parallelWithoutRace(t)
	leveretCommand(t, nil, "pruge").says(2, `did you mean "purge"`)
	leveretCommand(t, nil, "list", "queus").says(2, `did you mean "queues"`)
	leveretCommand(t, nil, "list", "queues", "--vhots", "x").says(2, `did you mean "--vhost"`)
}

func TestCompletionOffersWhatCanFollow(t *testing.T) {
	parallelWithoutRace(t)
	for line, want := range map[string]string{
		"leveret co":                       "completion\n",
		"leveret completion ":              "bash\nzsh\nfish\n",
		"leveret list c":                   "connections\nchannels\nconsumers\n",
		"leveret delete queue q --if":      "--if-empty\n--if-unused\n",
		"leveret users --so":               "--sort\n",
		"leveret import --password-file ":  "",
		"leveret migrate --dry-run --foll": "--follow\n",
	} {
		equal(t, line, leveretCommand(t, []string{"COMP_LINE=" + line}, "complete", "leveret", "--if", "q").exits(0), want)
	}
	bash := exec.Command("bash", "-c", `eval "$(leveret completion bash)" && complete -p leveret`)
	bash.Env = []string{"GORACE=atexit_sleep_ms=0", "PATH=" + filepath.Dir(binaryPath) + ":" + os.Getenv("PATH")}
	output, err := bash.CombinedOutput()
	must(t, err)
	contains(t, string(output), "-C 'leveret complete'")
}
