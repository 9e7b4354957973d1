package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/leveretmq/leveret/codec"
)

func loginFails(t *testing.T, uri amqp.URI) {
	t.Helper()
	if _, err := dial(t, uri, amqp.Config{}); !errors.Is(err, amqp.ErrCredentials) {
		t.Fatalf("login of %s: got %v, want a refusal", uri.Username, err)
	}
}

func TestVirtualHostNeedsAPermission(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("administrator")
	r := dialRaw(t, u.login(tenantPassword))
	r.logIn()
	r.write(on(0, &defaultTuning, &codec.ConnectionOpen{VirtualHost: []byte(u.vhost)}))
	text := fmt.Sprintf("access to vhost '%s' refused for user '%s'", u.vhost, u.name)
	equal(t, "close", r.closure(), closing(0, codec.NotAllowed, text, codec.IDConnectionOpen))
	u.permit("", "", "").connect()
}

func TestNewPasswordReplacesTheOldForNewConnectionsOnly(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	c := u.connect()
	old := tenantPassword
	for _, next := range []string{"pass wörd", "another"} {
		u.put("users/"+u.name, `{"tags":"","password":"`+next+`"}`)
		connectTo(t, u.login(next), amqp.Config{})
		loginFails(t, u.login(old))
		old = next
	}
	must(t, c.conn.UpdateSecret("anything", "refresh"))
	c.roundTrip()
}

func TestUserWithoutAPasswordCannotLogInWithOne(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	for _, body := range []string{`{"tags":"","password_hash":""}`, `{"tags":"","password":""}`} {
		u.put("users/"+u.name, body)
		r := dialRaw(t, u.uri)
		r.greet()
		r.write(on(0, plainLogin(u.name, "", "authentication_failure_close")))
		equal(t, "code", r.closure().code, codec.AccessRefused)
	}
}

func TestRabbitMQsHashesAreAccepted(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	for algorithm, hash := range map[string]string{
		"sha256": tenantHash,
		"sha512": "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
		"md5":    "kI3GChNpte2FApYFXScl+0dIluk=",
	} {
		u.put("users/"+u.name, `{"tags":"","password_hash":"`+hash+`","hashing_algorithm":"rabbit_password_hashing_`+algorithm+`"}`)
		u.connect()
	}
}

func TestUserAsReadCanBePutBack(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	u.put("users/"+u.name, `{"tags":"a","password":"new"}`)
	_, user := u.call("GET", "users/"+u.name, "")
	u.remove("users/" + u.name)
	u.put("users/"+u.name, user)
	u.answers("GET", u.path("permissions"), "", 404, objectNotFound)
	connectTo(t, u.permitAll().login("new"), amqp.Config{})
}

func TestDeletingAUserClosesItsConnections(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	c, other := u.connect(), u.administrator()
	q := c.queueWith("1")
	c.get(q)
	closed := c.conn.NotifyClose(make(chan *amqp.Error, 1))
	u.remove("users/" + u.name)
	equal(t, "reason", refused(t, receive(t, closed), amqp.ConnectionForced), "CONNECTION_FORCED - user '"+u.name+"' is deleted")
	loginFails(t, u.login(tenantPassword))
	other.awaitReady(q, 1)
}

func TestDeletingAVirtualHostClosesItsConnectionsAndEmptiesIt(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	c, elsewhere := u.connect(), connectTo(t, u.uri, amqp.Config{})
	x := c.durableExchange("fanout")
	q := c.bind(c.durableQueue(), x, "")
	c.persist(x, "", "1", "2")
	c.consume(q).gets("1", "2")
	closed := c.conn.NotifyClose(make(chan *amqp.Error, 1))
	u.remove("vhosts/" + u.vhost)
	reason, prefix := refused(t, receive(t, closed), amqp.ConnectionForced), "CONNECTION_FORCED - vhost '"+u.vhost+"' is "
	// RabbitMQ closes the connection both for the deletion and for the stop of the
	// host's processes, and the first of the two gives the reason.
	if binaryPath != "" || reason != prefix+"down" {
		equal(t, "reason", reason, prefix+"deleted")
	}
	elsewhere.roundTrip()

	u.put("vhosts/"+u.vhost, "")
	u.answers("GET", u.path("permissions"), "", 404, objectNotFound)
	c = u.administrator()
	refused(t, c.lookUpQueue(q), amqp.NotFound)
	refused(t, c.lookUpExchange(x), amqp.NotFound)
}

func TestAccessSurvivesACrash(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	m := b.management()
	kept, gone := m.tenant("a,b").permit("^a", "^b", ""), m.tenant("").permitAll()
	kept.put("users/"+kept.name, `{"tags":"a,b","password":"new"}`)
	kept.put("vhosts/"+kept.vhost, `{"description":"d","tags":"x,y","default_queue_type":"quorum"}`)
	kept.put(kept.path("topic-permissions"), `{"exchange":"x","write":"^{username}","read":""}`)
	c := gone.connect()
	c.persist("", c.bind(c.durableQueue(), c.durableExchange("topic"), "#"), "1")
	m.remove("vhosts/" + gone.vhost)
	m.remove("users/" + gone.name)
	before := make(map[string]string)
	for _, path := range []string{"users", "vhosts", "permissions", "topic-permissions"} {
		_, before[path] = m.call("GET", path, "")
	}

	b.crash()
	b.start()
	kept.management = b.management()
	for path, want := range before {
		kept.answers("GET", path, "", 200, want)
	}
	connectTo(t, kept.login("new"), amqp.Config{})
}

func TestFirstUserTakesThePlaceOfGuestAndKeepsItsSecret(t *testing.T) {
	t.Parallel()
	const password = "correct horse"
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte(password+"\r\n"), 0o600))
	b := newBroker(t, "--vhost", "shop", "--log-level", "debug")
	b.env = []string{"LEVERET_FIRST_USER=ann", "LEVERET_FIRST_PASSWORD_FILE=" + secret}
	entersAll := func(vhosts ...string) {
		for _, vhost := range vhosts {
			connectTo(t, tenant{b.management(), "ann", vhost}.login(password), amqp.Config{}).queue()
		}
	}
	b.start()
	entersAll("/", "shop")
	loginFails(t, b.uri)
	m := b.management().as("ann", password)
	m.put("users/bob", `{"tags":"","password":"`+password+`"}`)
	m.put("users/cy", `{"tags":"","password_hash":"`+tenantHash+`"}`)
	m.as("ann", password+"!").answers("GET", "whoami", "", 401, "")
	loginFails(t, tenant{m, "ann", "/"}.login(password+"!"))
	b.stop()
	if log := strings.Join(b.lines(), "\n"); strings.Contains(log, password) || strings.Contains(log, tenantHash) {
		t.Error("a secret is in the log")
	}

	b.env, b.args = []string{"LEVERET_FIRST_USER=ann", "LEVERET_FIRST_PASSWORD=another"}, append(b.args, "--vhost", "later")
	b.start()
	entersAll("later")
}

func TestStormOfReconnectsSharesOneHash(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--first-user", "ann", "--first-password", "secret")
	uri := tenant{b.management(), "ann", "/"}.login("secret")
	var storm errgroup.Group
	storm.SetLimit(200) // more than may wait for a hash of their own
	for range volume(1000, 200) {
		storm.Go(func() error {
			conn, err := amqp.Dial(uri.String())
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	must(t, storm.Wait())
}

func TestFloodOfWrongPasswordsDoesNotLockOutAKnownOne(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	u := b.management().tenant("").permitAll()
	u.put("users/"+u.name, `{"tags":"","password":"`+tenantPassword+`"}`)
	for i := range 200 {
		r := dialRaw(t, b.uri)
		r.greet()
		r.write(on(0, plainLogin(u.name, fmt.Sprint("guess", i))))
	}
	eventually(t, func() error {
		if !strings.Contains(b.logTail(), "too many passwords") {
			return errors.New("the queue of hashes is not full")
		}
		return nil
	})
	u.connect().roundTrip()
	b.stop()
}
