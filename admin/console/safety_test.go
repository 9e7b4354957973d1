//go:build console

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

// otherSite tries a purge by script and a publish by form, and frames the console.
const otherSite = `<!doctype html><title>Another site</title>
<iframe id="console" src="%[1]s" onload="this.dataset.loaded = true"></iframe><iframe name="answer"></iframe>
<form method="post" enctype="text/plain" target="answer" action="%[1]sapi/exchanges/%%2F/amq.default/publish">
<input name='{"routing_key":"kept","properties":{},"payload_encoding":"string","payload":"' value='"}'></form>
<script>
const queue = '%[1]sapi/queues/%%2F/kept';
Promise.allSettled([
  fetch(queue + '/contents', { method: 'DELETE', headers: { Authorization: 'Basic ' + btoa('guest:guest') } }),
  fetch(queue + '/get', { method: 'POST', mode: 'no-cors', credentials: 'include', body: '{"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}' }),
]).then(() => {
  document.querySelector('[name=answer]').onload = () => { document.title = 'tried'; };
  document.forms[0].submit();
});
</script>`

func TestAnotherSiteCannotAct(t *testing.T) {
	p := signedIn(t)
	p.await("document.cookie === '' && localStorage.length === 0")
	p.declare("kept", nil)
	must(t, p.channel.Publish("", "kept", false, false, amqp.Publishing{}))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, otherSite, p.url) }))
	defer site.Close()

	other := &tab{t: t, ctx: p.open()}
	// At worst, the browser itself remembers a login, from a visit to the API.
	other.do(chromedp.Navigate(strings.Replace(p.url, "//", "//guest:guest@", 1) + "api/whoami"))
	other.sees("administrator")
	other.do(chromedp.Navigate(site.URL))
	other.await("document.title === 'tried' && document.getElementById('console').dataset.loaded")
	p.hasReady("kept", 1)

	framed, err := chromedp.Call(other.ctx, page.GetFrameTree, cdp.Empty{})
	must(t, err)
	if frame := framed.FrameTree.ChildFrames[0].Frame; frame.UnreachableURL != p.url {
		t.Errorf("the frame shows %s", frame.URL)
	}
}

func TestThePageCannotParseMarkup(t *testing.T) {
	p := newTab(t)
	unwatched := &tab{t: t, ctx: p.open()}
	unwatched.do(chromedp.Navigate(p.url))
	unwatched.await("(() => { try { document.body.innerHTML = '<b>'; } catch (error) { return error instanceof TypeError; } })()")
}

func TestADotForANameIsNotTakenForAPath(t *testing.T) {
	p := signedIn(t)
	p.declare("..", nil)
	p.visit("Queues")
	p.press("..")
	p.sees("A browser cannot address")
}

func TestAlarmsAndOutagesAreShown(t *testing.T) {
	p := signedIn(t, func(cfg *leveret.Config) { cfg.DiskFloor = 1 << 50 })
	p.sees("Disk alarm.")
	p.visit("Users")
	p.press("guest")
	p.submit("Edit", "Saved", "tags", "management")
	p.visit("Overview")
	p.sees("Alarm. Publishers are blocked", "Longest queues")
	must(t, p.broker.Close())
	p.sees("This page is out of date.", "Longest queues")
}
