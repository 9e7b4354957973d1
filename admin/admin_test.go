package admin

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a server with a broker that is not attached yet.
type site struct {
	*Server
	t    *testing.T
	core *broker.Broker
	addr string
}

func newSite(t *testing.T) *site {
	logger := slog.New(slog.DiscardHandler)
	core, err := broker.Open(broker.Config{Loops: 1, OnFailure: func(err error) { t.Error(err) }, Storage: segment.Config{
		FS: vfs.OS{}, Dir: t.TempDir(), Pool: new(buffer.Pool), Logger: logger,
		MemoryBudget: 64 << 20, JournalLimit: 16 << 20, GCMinRecords: 1000, GCDeadRatio: 0.5,
	}})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := &site{Start(listener, logger), t, core, listener.Addr().String()}
	t.Cleanup(func() {
		must(t, s.Close())
		must(t, core.Close())
	})
	return s
}

func attachedSite(t *testing.T) *site {
	s := newSite(t)
	s.Attach(s.core)
	return s
}

// answers checks the status and a part of the body of guest's call, which is a
// method and a path. A header is "Name: value".
func (s *site) answers(call, body string, status int, part string, headers ...string) {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, "http://guest:guest@"+s.addr+path, strings.NewReader(body))
	must(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(r)
	must(s.t, err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(got), part) {
		s.t.Errorf("%s %.80s %v: got %d %s, %v; want %d with %s", call, body, headers, response.StatusCode, got, err, status, part)
	}
}

func TestOnlyLivenessSucceedsWithoutABroker(t *testing.T) {
	s := newSite(t)
	check := func(status int) {
		s.answers("GET /health/live", "", 200, "ok")
		s.answers("GET /health/ready", "", status, "")
		s.answers("GET /api/whoami", "", status, "")
	}
	check(503)
	s.Attach(s.core)
	check(200)
	s.Detach()
	check(503)
}

func TestOtherPathsAreRefusedByName(t *testing.T) {
	s := attachedSite(t)
	for _, path := range []string{"/nothing", "/api/stream/connections", "/api/permissions//guest", "/api/users//"} {
		s.answers("GET "+path, "", 501, "not supported")
	}
	s.answers("POST /api/users/ann", "", 405, "")
}

func TestNamesInAPathAreTakenLiterally(t *testing.T) {
	s := attachedSite(t)
	for escaped, name := range map[string]string{"a%2Fb": "a/b", "%2E%2E": "..", "a+b%20c": "a+b c", "%25": "%", "%C3%A9": "é"} {
		s.answers("PUT /api/vhosts/"+escaped, "", 201, "")
		s.answers("GET /api/vhosts/"+escaped+"/", "", 200, `"name":"`+name+`"`)
	}
	s.answers("HEAD /api/vhosts/%2f", "", 200, "")
}

func TestGuestNeedsALoopbackHostName(t *testing.T) {
	s := attachedSite(t)
	for _, host := range []string{"localhost", "LOCALHOST:1", "127.0.0.1", "[::1]:15672"} {
		s.answers("GET /api/whoami", "", 200, "guest", "Host: "+host)
	}
	for _, header := range []string{"Host: example.test", "Host: localhost.example.test", "X-Forwarded-For: 192.0.2.1", "Forwarded: for=x", "X-Real-IP: 192.0.2.1"} {
		s.answers("GET /api/whoami", "", 401, "Not_Authorized", header)
	}
}

// A lateBody is sent only after something else has happened.
type lateBody struct {
	io.Reader
	first func()
}

func (b lateBody) Read(p []byte) (int, error) {
	b.first()
	return b.Reader.Read(p)
}

func TestRequestThatPredatesAVHostGetsNoWayIntoIt(t *testing.T) {
	s := attachedSite(t)
	s.answers("PUT /api/users/ann", `{"password":"p","tags":"policymaker"}`, 201, "")
	body := lateBody{strings.NewReader(`{"pattern":"","definition":{"max-length":0}}`), func() {
		_, err := s.core.PutVHost(broker.VHostSpec{Name: "theirs"}, "guest")
		must(t, err)
	}}
	r, w := httptest.NewRequest(http.MethodPut, "http://localhost/api/policies/theirs/p", body), httptest.NewRecorder()
	r.SetBasicAuth("ann", "p")
	if s.ServeHTTP(w, r); w.Code != http.StatusUnauthorized {
		t.Errorf("got %d", w.Code)
	}
	s.answers("GET /api/policies/theirs", "", 200, "[]")
}

func TestFilterThatWouldGrowTooLargeIsRefused(t *testing.T) {
	s := attachedSite(t)
	s.answers("GET /api/queues?page=1&use_regex=true&name=("+strings.Repeat(".", 100)+")%7B1000%7D", "", 400, "")
}

func TestGuestNeedsALoopbackAddress(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodGet, "http://localhost/api/whoami", nil), httptest.NewRecorder()
	r.SetBasicAuth("guest", "guest")
	r.RemoteAddr = "192.0.2.1:1234"
	if attachedSite(t).ServeHTTP(w, r); w.Code != http.StatusUnauthorized {
		t.Errorf("got %d", w.Code)
	}
}

func TestAnotherSitesPageCannotAct(t *testing.T) {
	s := attachedSite(t)
	for _, header := range []string{"Origin: http://example.test", "Origin: null", "Referer: http://example.test/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		s.answers("PUT /api/vhosts/v", "", 403, "another site", header)
	}
	s.answers("PUT /api/vhosts/v", "", 201, "", "Origin: http://"+s.addr)
	s.answers("PUT /api/vhosts/v", "", 204, "", "Sec-Fetch-Site: same-origin")
}

func TestWhatCannotBeHonouredIsNamed(t *testing.T) {
	s := attachedSite(t)
	const user, vhost, permission = "PUT /api/users/ann", "PUT /api/vhosts/v", "PUT /api/permissions/%2F/guest"
	writing := func(pattern string) string { return `{"configure":"","read":"","write":"` + pattern + `"}` }
	for _, tc := range []struct{ call, body, reason string }{
		{user, `{"tags":5}`, "has the wrong type"},
		{user, `{"tags":"","password_hash":"!"}`, "not base64"},
		{user, `{"tags":"","password_hash":"AAAA"}`, "has 3 bytes"},
		{user, `{"tags":"","password_hash":"AAAA","hashing_algorithm":"bcrypt"}`, "bcrypt"},
		{user, `{"tags":"","limits":{"max-queues":1}}`, "limits"},
		{user, `{"tags":"` + strings.Repeat("t,", 33) + `"}`, "more than 32 tags"},
		{user + strings.Repeat("n", 255), `{"tags":""}`, "1 to 255 bytes"},
		{vhost + "%FF", "", "UTF-8"},
		{vhost, `{"default_queue_type":"stream"}`, "'stream' is not supported"},
		{vhost, `{"tracing":true}`, "tracing"},
		{vhost, `{"description":1}`, `"description has the wrong type`},
		{vhost, `{"protected_from_deletion":true}`, "protected_from_deletion"},
		{permission, writing(`^a(?!b)`), "lookahead and lookbehind"},
		{permission, writing("("), "invalid write pattern '('"},
		{permission, writing(strings.Repeat("a", 16<<10+1)), "longer than"},
	} {
		s.answers(tc.call, tc.body, 400, tc.reason)
	}
	s.answers(user, strings.Repeat(" ", maxBodyBytes+1), 413, "over")
	s.answers("GET /api/users/ann", "", 404, "")
	s.answers("GET /api/vhosts/v", "", 404, "")
	s.answers("GET /api/permissions/%2F/guest", "", 200, `"write":".*"`)
}

func TestDetachEndsARequestThatWaitsForALoop(t *testing.T) {
	s := attachedSite(t)
	posted, answered := make(chan struct{}), make(chan struct{})
	s.core.Loops()[0].OnWake(func() { close(posted) })
	go func() {
		defer close(answered)
		s.answers("DELETE /api/vhosts/%2F", "", 503, "stopping")
	}()
	<-posted
	s.Detach()
	<-answered
}

func TestOnlyAPersonAtABrowserIsAskedToLogIn(t *testing.T) {
	s := attachedSite(t)
	for header, asked := range map[string]bool{
		"Accept: */*": true, "Sec-Fetch-Mode: navigate": true, "Sec-Fetch-Mode: cors": false, "Referer: http://localhost/": false,
	} {
		r, w := httptest.NewRequest(http.MethodGet, "http://localhost/api/whoami", nil), httptest.NewRecorder()
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if s.ServeHTTP(w, r); w.Code != http.StatusUnauthorized || (w.Header().Get("WWW-Authenticate") != "") != asked {
			t.Errorf("%s: got %d with %v", header, w.Code, w.Header())
		}
	}
}

func TestNoTwoRoutesHaveOnePath(t *testing.T) {
	seen, names := make(map[string]bool), regexp.MustCompile(`\{\w+\}`)
	for _, rt := range routes {
		path := names.ReplaceAllString(rt.path, "{}")
		if seen[path] {
			t.Errorf("%s is there twice", rt.path)
		}
		seen[path] = true
	}
}
