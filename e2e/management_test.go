package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A management is a broker's management API, as one user.
type management struct {
	t              *testing.T
	base           string
	user, password string   // in place of those in base, if set
	uri            amqp.URI // of the same broker, as its administrator
}

// manage returns the API at E2E_HTTP_URL, or else that of a new broker.
func manage(t *testing.T) management {
	t.Helper()
	if binaryPath != "" {
		return startBroker(t, "--loops", "2").management()
	}
	base := os.Getenv("E2E_HTTP_URL")
	if base == "" {
		t.Skip("needs E2E_HTTP_URL")
	}
	return management{t: t, base: strings.TrimSuffix(base, "/"), uri: shared}
}

func (b *broker) management() management {
	return management{t: b.t, base: "http://guest:guest@" + b.logged("ready")[0]["http"].(string), uri: b.uri}
}

func (m management) as(user, password string) management {
	m.user, m.password = user, password
	return m
}

func (m management) call(method, path, body string) (status int, answer string) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.t.Context()), patience) // clean-ups call it too
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, m.base+"/api/"+path, strings.NewReader(body))
	must(m.t, err)
	r.Header.Set("Content-Type", "application/json")
	if r.Close = true; m.user != "" {
		r.SetBasicAuth(m.user, m.password)
	}
	response, err := http.DefaultClient.Do(r)
	must(m.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(m.t, err)
	return response.StatusCode, string(text)
}

// answers checks a call's status, and its JSON unless want is empty.
func (m management) answers(method, path, body string, status int, want string) {
	m.t.Helper()
	gotStatus, got := m.call(method, path, body)
	var gotValue, wantValue any
	if want != "" {
		must(m.t, json.Unmarshal([]byte(want), &wantValue))
		_ = json.Unmarshal([]byte(got), &gotValue) // what is not JSON differs
	}
	if gotStatus != status || !reflect.DeepEqual(gotValue, wantValue) {
		m.t.Fatalf("%s %s %s: got %d %s, want %d %s", method, path, body, gotStatus, got, status, want)
	}
}

func (m management) put(path, body string) {
	m.t.Helper()
	if status, answer := m.call("PUT", path, body); status != http.StatusCreated && status != http.StatusNoContent {
		m.t.Fatalf("PUT %s %s: got %d %s", path, body, status, answer)
	}
}

func (m management) remove(path string) {
	m.t.Helper()
	m.answers("DELETE", path, "", http.StatusNoContent, "")
}

// create makes one of "users" or "vhosts" for the length of the test, and returns its name.
func (m management) create(collection, body string) string {
	m.t.Helper()
	name := unique()
	m.answers("PUT", collection+"/"+name, body, http.StatusCreated, "")
	if binaryPath == "" {
		m.t.Cleanup(func() { m.call("DELETE", collection+"/"+name, "") })
	}
	return name
}

const (
	tenantPassword = "test12"
	// tenantHash is RabbitMQ's salted SHA-256 of that.
	tenantHash = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR"
)

// A tenant is a user with a virtual host of its own, and no permission yet.
type tenant struct {
	management
	name, vhost string
}

func (m management) tenant(tags string) tenant {
	m.t.Helper()
	return tenant{m, m.create("users", `{"password_hash":"`+tenantHash+`","tags":"`+tags+`"}`), m.create("vhosts", "")}
}

func (u tenant) path(collection string) string { return collection + "/" + u.vhost + "/" + u.name }

func (u tenant) permit(configure, write, read string) tenant {
	u.t.Helper()
	body, err := json.Marshal(map[string]string{"configure": configure, "write": write, "read": read})
	must(u.t, err)
	u.put(u.path("permissions"), string(body))
	return u
}

func (u tenant) permitAll() tenant {
	u.t.Helper()
	return u.permit(".*", ".*", ".*")
}

func (u tenant) login(password string) amqp.URI {
	uri := u.uri
	uri.Username, uri.Password, uri.Vhost = u.name, password, u.vhost
	return uri
}

func (u tenant) connect() *client {
	u.t.Helper()
	return connectTo(u.t, u.login(tenantPassword), amqp.Config{})
}

// administrator connects to the tenant's virtual host as the user who made it.
func (u tenant) administrator() *client {
	u.t.Helper()
	uri := u.uri
	uri.Vhost = u.vhost
	return connectTo(u.t, uri, amqp.Config{})
}

const objectNotFound = `{"error":"Object Not Found","reason":"Not Found"}`

func badRequestBody(reason string) string { return `{"error":"bad_request","reason":"` + reason + `"}` }

func TestUsersAreManagedOverHTTP(t *testing.T) {
	t.Parallel()
	m := manage(t)
	name := m.tenant("a, b").name
	path := "users/" + name
	user := func(hash, tags string) string {
		return `{"name":"` + name + `","password_hash":"` + hash +
			`","hashing_algorithm":"rabbit_password_hashing_sha256","tags":` + tags + `,"limits":{}}`
	}
	m.answers("GET", path, "", 200, user(tenantHash, `["a","b"]`))
	_, all := m.call("GET", "users/", "")
	contains(t, "users", all, name)
	m.answers("PUT", path, `{"tags":[]}`, 204, "")
	m.answers("GET", path, "", 200, user("", "[]"))
	for body, reason := range map[string]string{
		"{": "not_json", "[]": "not_json", "": "tags_not_present", `{"password":"p"}`: "tags_not_present",
		`{"tags":"","password":"p","password_hash":"AAAA"}`: "both_password_and_password_hash_are_provided",
	} {
		m.answers("PUT", path, body, 400, badRequestBody(reason))
	}
	m.remove(path)
	m.answers("DELETE", path, "", 404, objectNotFound)
	m.answers("GET", path, "", 404, objectNotFound)
	m.answers("GET", path+"/permissions", "", 404, objectNotFound)
}

func TestVirtualHostsAreManagedOverHTTP(t *testing.T) {
	t.Parallel()
	m := manage(t)
	name := m.create("vhosts", `{"description":"d","tags":"a,b","default_queue_type":"quorum"}`)
	described := func(want ...any) {
		var got map[string]any
		_, text := m.call("GET", "vhosts/"+name, "")
		must(t, json.Unmarshal([]byte(text), &got))
		for _, fields := range []map[string]any{got, got["metadata"].(map[string]any)} {
			equal(t, "description", []any{fields["description"], fields["tags"], fields["default_queue_type"]}, want)
		}
	}
	described("d", []any{"a", "b"}, "quorum")
	m.answers("PUT", "vhosts/"+name, "{}", 204, "")
	described("", []any{}, "classic")
	m.answers("GET", "vhosts/"+name+"/permissions", "", 200,
		`[{"user":"`+m.uri.Username+`","vhost":"`+name+`","configure":".*","write":".*","read":".*"}]`)
	m.answers("GET", "vhosts/%2F", "", 200, "")
	m.remove("vhosts/" + name)
	m.answers("DELETE", "vhosts/"+name, "", 404, objectNotFound)
	m.answers("GET", "vhosts/"+name+"/topic-permissions", "", 404, objectNotFound)
}

func TestPermissionsAreManagedOverHTTP(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	whole := func(fields string) string {
		return `{"user":"` + u.name + `","vhost":"` + u.vhost + `",` + fields + `}`
	}

	path, fields := u.path("permissions"), `"configure":"^a","write":"","read":".*"`
	u.answers("PUT", path, `{"configure":""}`, 400, badRequestBody("[{key_missing,write},{key_missing,read}]"))
	u.answers("PUT", path+"-not", "{"+fields+"}", 400, badRequestBody("vhost_or_user_not_found"))
	u.answers("PUT", path, `{"configure":"(","write":"","read":""}`, 400, "")
	u.answers("PUT", path, "{"+fields+"}", 201, "")
	u.answers("PUT", path, "{"+fields+"}", 204, "")
	u.answers("GET", path, "", 200, whole(fields))
	u.answers("GET", "users/"+u.name+"/permissions", "", 200, "["+whole(fields)+"]")
	u.remove(path)
	u.answers("DELETE", path, "", 404, objectNotFound)
	u.answers("GET", "users/"+u.name+"/permissions", "", 200, "[]")

	path = u.path("topic-permissions")
	x, y := `"exchange":"x","write":"^a","read":""`, `"exchange":"y","write":"","read":"b"`
	u.answers("PUT", path, "{"+x+"}", 201, "")
	u.answers("PUT", path, "{"+y+"}", 204, "")
	u.answers("GET", path, "", 200, "["+whole(x)+","+whole(y)+"]")
	u.remove(path + "/x")
	u.remove(path + "/x")
	u.answers("GET", "vhosts/"+u.vhost+"/topic-permissions", "", 200, "["+whole(y)+"]")
	u.remove(path)
	u.answers("GET", path, "", 404, objectNotFound)
	u.answers("DELETE", path, "", 404, objectNotFound)
}

func TestManagementNeedsALoginAndATag(t *testing.T) {
	t.Parallel()
	m := manage(t)
	plain, manager := m.tenant(""), m.tenant("management")
	m.as(manager.name, "wrong").answers("GET", "whoami", "", 401, `{"error":"not_authorized","reason":"Not_Authorized"}`)
	m.as(plain.name, tenantPassword).answers("GET", "whoami", "", 401, `{"error":"not_authorised","reason":"Not management user"}`)

	own := m.as(manager.name, tenantPassword)
	own.answers("GET", "whoami", "", 200, `{"name":"`+manager.name+`","tags":["management"],"is_internal_user":true}`)
	const notAdministrator = `{"error":"not_authorised","reason":"Not administrator user"}`
	for _, path := range []string{"users", "users/" + manager.name, "permissions", "topic-permissions", "vhosts/" + manager.vhost} {
		own.answers("GET", path, "", 401, notAdministrator)
	}
	own.answers("PUT", "users/"+manager.name, `{"tags":"administrator"}`, 401, notAdministrator)
	own.answers("GET", "vhosts", "", 200, "[]")
	manager.permitAll()
	_, visible := own.call("GET", "vhosts", "")
	equal(t, "visible", []bool{strings.Contains(visible, manager.vhost), strings.Contains(visible, plain.vhost)}, []bool{true, false})
}
