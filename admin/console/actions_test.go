//go:build console

package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"
)

// markup is a part of every name and body. Were it ever parsed, the text would not be
// found on the page, and the policy's complaint would be in the log.
const markup = `<img src=x onerror=alert(1)>"'&/?#%é`

// get takes a queue's next message, once there is one.
func (p *tab) get(queue string) amqp.Delivery {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		d, ok, err := p.channel.Get(queue, false)
		if must(p.t, err); ok {
			return d
		}
	}
	p.t.Fatal("no message in", queue)
	return amqp.Delivery{}
}

func (p *tab) hasReady(queue string, want int) {
	p.t.Helper()
	q, err := p.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	if must(p.t, err); q.Messages != want {
		p.t.Fatalf("%s has %d messages, want %d", queue, q.Messages, want)
	}
}

func TestAMessageFromDeclareToDelete(t *testing.T) {
	p := signedIn(t)
	queue, exchange, key, body := "q"+markup, "x"+markup, "k"+markup, "<script>alert(1)</script>"+markup
	p.visit("Queues")
	p.sees("No queues")
	p.submit("New queue", "Declared the queue "+queue, "name", queue, "length", "7")
	p.shows("h1", queue)
	p.sees("x-max-length", "No messages were ready")

	p.visit("Exchanges")
	p.submit("New exchange", "Declared the exchange", "name", exchange)
	p.shows("h1", exchange)
	p.submit("Add binding", "Bound", "destination", queue, "key", key)
	p.press("Publish")
	p.fill("key", "astray", "payload", body, "headers", "note = "+markup)
	p.press("Publish")
	p.sees("no queue took it")
	p.fill("key", key)
	p.confirm("Published")

	p.press(queue)
	p.await("focus(all('summary')[0])")
	p.keys(kb.Enter)
	p.shows("details[open] pre", body)
	p.shows("details[open] dd", exchange, key, "2", markup)
	if d := p.get(queue); string(d.Body) != body || d.Redelivered {
		t.Fatalf("after a look, got %q, redelivered: %v", d.Body, d.Redelivered)
	}

	p.submit("Publish", "Published", "payload", "second")
	p.shows(".preview", "second")
	p.press("Purge")
	p.await("document.activeElement.textContent === 'Cancel'")
	p.keys(kb.Escape)
	p.await("!document.querySelector('dialog') && document.activeElement.textContent === 'Purge'")
	p.hasReady(queue, 1)
	p.submit("Purge", "Purged")
	p.hasReady(queue, 0)

	p.submit("Unbind", "Removed the binding")
	p.sees("No bindings")
	p.submit("Delete", "Deleted the queue")
	p.sees("No queues")
	p.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	p.sees("Not found")
	p.visit("Exchanges")
	p.press(exchange)
	p.submit("Delete", "Deleted the exchange")
	if p.channel.ExchangeDeclarePassive(exchange, "direct", true, false, false, false, nil) == nil {
		t.Error("the exchange is still there")
	}
}

func TestDeadLettersGoBackInOneClick(t *testing.T) {
	p := signedIn(t)
	work := "work" + markup
	p.declare("dead", nil)
	p.declare(work, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	must(t, p.channel.Publish("", "dead", false, false, amqp.Publishing{Body: []byte("stray")}))
	for i := range 3 {
		must(t, p.channel.Publish("", work, false, false, amqp.Publishing{Body: fmt.Append(nil, i)}))
		must(t, p.get(work).Reject(false))
	}
	p.shows("tbody tr:first-child td:nth-child(-n+2)", "dead", "4")
	p.press("dead")
	p.sees("rejected in " + work)
	p.submit("Resend some…", "Resent 1 message. Left here: 1 with no x-death.", "count", "2")
	p.shows(".preview", "stray", "1", "2")
	p.press("Resend dead letters")
	p.sees("Resent 2 messages.")
	p.shows(".preview", "stray")
	p.hasReady(work, 3)
}

func TestATypedKeyLightsUpItsQueues(t *testing.T) {
	p := signedIn(t)
	must(t, p.channel.ExchangeDeclare("events", "topic", false, false, false, false, nil))
	for queue, key := range map[string]string{"<b>all</b>": "order.#", "paid": "*.paid", "users": "user.*"} {
		p.declare(queue, nil)
		must(t, p.channel.QueueBind(queue, key, "events", false, nil))
	}
	for i := range 2000 {
		must(t, p.channel.QueueBind("users", fmt.Sprint("user.id.", i), "events", true, nil))
	}
	p.hasReady("users", 0)
	const lit = ".queue.lit text:not(.type)"
	p.visit("Routing")
	p.sees("and 1,978 more")
	p.search("order")
	p.shows(lit, "<b>all</b>")
	p.keys(".paid")
	p.shows(lit, "<b>all</b>", "paid")
	p.fill("key", "user.id.999")
	p.shows(".wire.lit text", "user.id.999")
	p.fill("key", "nowhere")
	p.sees("Reaches no queue")
	p.fill("exchange", "missing")
	p.sees("There is no exchange named “missing”")
}

func TestAConnectionCanBeClosed(t *testing.T) {
	p := signedIn(t)
	closed := p.connect(markup).NotifyClose(make(chan *amqp.Error, 1))
	p.visit("Connections")
	p.sees(markup)
	p.press(p.address)
	p.shows("h1", markup)
	p.submit("Close", "Closed the connection")
	select {
	case err := <-closed:
		if err == nil || err.Code != amqp.ConnectionForced {
			t.Errorf("got %v", err)
		}
	case <-time.After(patience):
		t.Error("the connection is still open")
	}
}

func TestAUserFromCreationToSignIn(t *testing.T) {
	p := signedIn(t)
	user, vhost, password := "u"+markup, "v"+markup, "pä:ss"
	p.visit("Virtual hosts")
	p.submit("New virtual host", "Saved", "name", vhost, "description", markup)
	p.sees(vhost)
	p.visit("Users")
	p.press("New user")
	p.fill("name", "guest", "password", password)
	p.press("Create")
	p.sees("There is already a user named guest.")
	p.fill("name", user)
	p.confirm("Saved the user")
	p.sees("No permissions")
	p.submit("Edit", "Saved the user", "tags", "management") // which must keep the password
	p.shows(".about .badge", "management")
	p.press("Set permissions")
	p.choose("[name=vhost]", vhost)
	p.fill("configure", "^mine")
	p.confirm("Set the permissions")
	p.shows("td:not(.number)", vhost, "^mine", ".*", ".*")

	p.press("Sign out")
	p.signIn(user, "wrong")
	p.sees("The name or password is wrong")
	p.signIn(user, password)
	p.shows(".who", user)
	p.await("!texts('nav a').includes('Users')")
	p.visit("Queues")
	p.press("New queue")
	p.fill("name", "theirs")
	p.press("Create")
	p.sees("refused")
	p.fill("name", "mine")
	p.confirm("Declared")

	p.press("Sign out")
	p.signIn("guest", "guest")
	p.visit("Users")
	p.press(user)
	p.submit("Revoke", "Revoked")
	p.submit("Delete", "Deleted the user")
	p.shows("td a", "guest")
}

func TestAPolicyIsExportedAndImported(t *testing.T) {
	p := signedIn(t)
	p.visit("Policies")
	p.submit("New policy", "Saved the policy", "name", markup, "pattern", "^a", "definition", "max-length = 5")
	p.sees("max-length: 5")
	p.submit("Edit", "Saved the policy", "priority", "3")
	p.shows("td:not(:last-child)", markup, "^a", "queues", "max-length: 5", "3")

	dir := t.TempDir()
	file := filepath.Join(dir, "definitions.json")
	_, err := chromedp.CallBrowser(p.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	must(t, err)
	p.visit("Definitions")
	p.submit("Export…", "Exported")
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "max-length") {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the export is %q", text)
		}
	}

	p.visit("Policies")
	p.submit("Delete", "Deleted the policy")
	p.sees("No policies")
	p.visit("Definitions")
	p.press("Import…")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	p.confirm("Imported the definitions: 1 created")
	p.visit("Policies")
	p.sees("max-length: 5")
}
