//go:build console

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
)

// patience is how long anything may take on a very slow machine.
const patience = 90 * time.Second

// browser is one Chromium for all the tests, each of which has a tab and a broker.
var browser context.Context

func TestMain(m *testing.M) {
	if err := withBrowser(m); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need Chromium:", err)
		os.Exit(1)
	}
}

func withBrowser(m *testing.M) error {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	// chromedp turns the sandbox off only for root, for whom Chromium needs that.
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	defer release()
	browser, release = chromedp.NewContext(allocator)
	defer release()
	if err := chromedp.Do(browser); err != nil {
		return err
	}
	m.Run()
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab shows the console of a new broker. Any error in its log fails the test.
type tab struct {
	t       *testing.T
	ctx     context.Context
	broker  *leveret.Broker
	url     string
	channel *amqp.Channel
	address string // of the newest connection
}

func newTab(t *testing.T, changes ...func(*leveret.Config)) *tab {
	cfg := leveret.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	for _, change := range changes {
		change(&cfg)
	}
	b, err := leveret.Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })

	p := &tab{t: t, broker: b, url: "http://" + b.HTTPAddr().String() + "/"}
	p.ctx = p.open()
	log, stop := context.WithCancel(p.ctx)
	messages := chromedp.Console(log)
	var watching sync.WaitGroup
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// The browser also logs each refusal by the API, which the console shows itself.
			refusal := m.Source == "network" && strings.Contains(m.URL, "/api/")
			if !refusal && (m.Type == chromedp.ConsoleError || m.IsException()) {
				t.Errorf("in the browser's log: %s (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		watching.Wait()
	})
	p.resize(1280, 800)
	p.do(chromedp.Navigate(p.url))
	p.channel = p.connect("test")
	return p
}

// open opens a blank tab.
func (p *tab) open() context.Context {
	ctx, closeTab := chromedp.NewContext(browser)
	p.t.Cleanup(closeTab)
	must(p.t, chromedp.Do(ctx))
	return ctx
}

func signedIn(t *testing.T, changes ...func(*leveret.Config)) *tab {
	p := newTab(t, changes...)
	p.signIn("guest", "guest")
	p.sees("Longest queues")
	return p
}

func (p *tab) signIn(user, password string) {
	p.t.Helper()
	p.fill("user", user, "password", password)
	p.keys(kb.Enter)
}

func (p *tab) connect(name string) *amqp.Channel {
	p.t.Helper()
	connection, err := amqp.DialConfig("amqp://guest:guest@"+p.broker.Addr().String(), amqp.Config{Properties: amqp.Table{"connection_name": name}})
	must(p.t, err)
	p.t.Cleanup(func() { connection.Close() })
	p.address = connection.LocalAddr().String()
	channel, err := connection.Channel()
	must(p.t, err)
	return channel
}

func (p *tab) declare(queue string, arguments amqp.Table) {
	p.t.Helper()
	_, err := p.channel.QueueDeclare(queue, true, false, false, false, arguments)
	must(p.t, err)
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.t, chromedp.Do(ctx, steps...))
}

func (p *tab) resize(width, height int64) { p.do(chromedp.EmulateViewport(width, height)) }

func (p *tab) keys(keys string) { p.do(chromedp.KeyEvent(keys)) }

// search types after the shortcut. keys would type the slash too, since it sends a
// key's character even if the page has prevented that.
func (p *tab) search(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	must(p.t, err)
	p.keys(text)
}

// prelude gives conditions their words. A modal dialog hides the rest from a user.
const prelude = `const all = (selector) => [...(document.querySelector('dialog[open]') ?? document).querySelectorAll(selector)];
const texts = (selector) => all(selector).map((e) => e.textContent).join('|');
const focus = (e) => { e?.focus(); return e === document.activeElement; };`

// await waits until a JavaScript condition holds. Its verbs take the arguments as JSON.
func (p *tab) await(condition string, arguments ...any) {
	p.t.Helper()
	for i, argument := range arguments {
		text, err := json.Marshal(argument)
		must(p.t, err)
		arguments[i] = string(text)
	}
	condition = fmt.Sprintf(condition, arguments...)
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	for {
		// An error may only mean that the page is being loaded.
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("{"+prelude+"Boolean("+condition+")}"))
		if holds {
			return
		} else if ctx.Err() != nil {
			p.t.Fatalf("never true: %s (%v)\nThe page says:\n%s", condition, err, p.text())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *tab) text() string {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
	return text
}

func (p *tab) sees(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await("document.body.innerText.includes(%v)", text)
	}
}

// shows waits until the elements that match a selector have exactly these texts.
func (p *tab) shows(selector string, texts ...string) {
	p.t.Helper()
	p.await("texts(%v) === %v", selector, strings.Join(texts, "|"))
}

// press uses a link or a button, by its label and with the keyboard.
func (p *tab) press(label string) {
	p.t.Helper()
	p.await("focus(all('a, button').find((e) => (e.ariaLabel ?? e.firstChild?.nodeValue) === %v))", label)
	p.keys(kb.Enter)
}

// visit goes to an entry of the navigation.
func (p *tab) visit(section string) {
	p.t.Helper()
	p.press(section)
	p.shows("h1", section)
}

// fill takes pairs of a control's name and its new text.
func (p *tab) fill(pairs ...string) {
	p.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		p.await("focus(all(%v)[0]) && !document.activeElement.select()", "[name="+pairs[i]+"]")
		_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: pairs[i+1]})
		must(p.t, err)
	}
}

func (p *tab) choose(selector, value string) {
	p.t.Helper()
	p.await("[...document.querySelectorAll(%v)].some((e) => (e.value = %v) && e.dispatchEvent(new Event('change')))", selector, value)
}

// submit opens a dialog, fills it in, and waits for the notice that it has worked.
func (p *tab) submit(opener, notice string, pairs ...string) {
	p.t.Helper()
	p.press(opener)
	p.await("document.querySelector('dialog[open]')")
	p.fill(pairs...)
	p.confirm(notice)
}

func (p *tab) confirm(notice string) {
	p.t.Helper()
	p.await("focus(document.querySelector('dialog[open] button.primary'))")
	p.keys(kb.Enter)
	p.await("!document.querySelector('dialog') && texts('#notices').includes(%v)", notice)
}
