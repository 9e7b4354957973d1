//go:build console

package console_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"
)

// With CONSOLE_SCREENSHOTS set to a folder, the tour lets the charts fill, and saves
// a picture of each page there.
func TestEveryPageFitsItsWindow(t *testing.T) {
	p, folder := newTab(t), os.Getenv("CONSOLE_SCREENSHOTS")
	fits := func(name string) {
		p.await("document.documentElement.scrollWidth <= innerWidth")
		if folder != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
		}
	}
	p.signIn("guest", "wrong")
	p.sees("password is wrong")
	p.resize(390, 760)
	fits("login-390")
	p.resize(1280, 760)
	p.signIn("guest", "guest")
	p.sees("Longest queues")
	p.runShop()
	p.await("all('polyline').some((line) => [...line.points].some((point) => point.y < 1000))")
	if folder != "" {
		p.await("all('polyline')[0].points.length >= 28")
	}
	for _, stop := range []struct{ name, address, press, text string }{
		{"overview", "overview", "", "orders.failed"},
		{"queues", "queues", "", "search.index"},
		{"queue", "queue?name=orders.failed", "", "rejected in billing"},
		{"exchanges", "exchanges", "", "amq.topic"},
		{"exchange", "exchange?name=shop", "", "Routes to"},
		{"routing", "routing?exchange=shop&key=order.paid.eu", "", "Reaches"},
		{"connections", "connections", "", "storefront"},
		{"connection", "connections", p.address, "Heartbeat"},
		{"policies", "policies", "", "Operator policies"},
		{"users", "users", "", "administrator"},
		{"user", "user?name=guest", "", "Topic permissions"},
		{"vhosts", "vhosts", "", "New virtual host"},
		{"definitions", "definitions", "", "password hashes"},
		{"dialog", "queues", "New queue", "Other arguments"},
	} {
		p.await("location.hash = %v", stop.address)
		if stop.press != "" {
			p.press(stop.press)
		}
		p.sees(stop.text)
		p.await("all('details').slice(0, 1).every((message) => message.open = true)")
		for _, look := range []struct {
			theme string
			width int64
		}{{"light", 1280}, {"dark", 1280}, {"light", 390}} {
			p.resize(look.width, 760)
			p.choose("[aria-label=Theme]", look.theme)
			p.await("getComputedStyle(document.body).colorScheme === %v", look.theme)
			fits(fmt.Sprintf("%s-%s-%d", stop.name, look.theme, look.width))
		}
	}

	// After a reload, a chart has more points than the page has asked for.
	p.keys(kb.Escape)
	p.visit("Overview")
	p.await("all('polyline')[0].points.length >= 5")
	p.do(chromedp.Reload())
	p.await("all('polyline')[0].points.length > performance.getEntriesByType('resource').filter((e) => e.name.includes('api/overview')).length")
}

// runShop makes a shop's topology, and traffic through it until the test ends.
func (p *tab) runShop() {
	t := p.t
	must(t, p.channel.ExchangeDeclare("shop", "topic", true, false, false, false, nil))
	must(t, p.channel.ExchangeDeclare("notify", "fanout", true, false, false, false, nil))
	must(t, p.channel.ExchangeBind("notify", "order.paid.*", "shop", false, nil))
	p.declare("orders.failed", nil)
	var running sync.WaitGroup
	t.Cleanup(running.Wait) // which is after the connections are closed

	for _, service := range []struct {
		queue, exchange, key string
		perSecond            time.Duration
		arguments            amqp.Table
	}{
		{"billing", "shop", "order.paid.*", 900, amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.failed"}},
		{"analytics", "shop", "#", 1300, amqp.Table{"x-max-length": 1_000_000}},
		{"shipping.eu", "shop", "order.*.eu", 900, nil},
		{"shipping.us", "shop", "order.*.us", 900, nil},
		{"search.index", "shop", "product.#", 280, nil},
		{"mail", "notify", "", 900, amqp.Table{"x-message-ttl": 3_600_000}},
		{"push", "notify", "", 900, nil},
	} {
		p.declare(service.queue, service.arguments)
		must(t, p.channel.QueueBind(service.queue, service.key, service.exchange, false, nil))
		channel := p.connect(service.queue + "-worker")
		must(t, channel.Qos(100, 0, false))
		deliveries, err := channel.Consume(service.queue, service.queue+"-1", false, false, false, false, nil)
		must(t, err)
		running.Go(func() {
			for d := range deliveries {
				if d.DeliveryTag%20 == 0 {
					time.Sleep(20 * time.Second / service.perSecond)
				}
				// These fail only once the test has closed the connection.
				if service.queue == "billing" && d.DeliveryTag%150 == 1 {
					_ = d.Reject(false)
				} else {
					_ = d.Ack(false)
				}
			}
		})
	}

	storefront := p.connect("storefront")
	running.Go(func() {
		keys := []string{"order.paid.eu", "order.paid.us", "order.placed.eu", "product.changed"}
		for tick := 0.0; t.Context().Err() == nil; tick++ {
			for range int(110 + 45*math.Sin(tick/70) + 20*math.Sin(tick/23)) {
				body := fmt.Appendf(nil, `{"order":%d,"total":%d,"currency":"EUR"}`, 100_000+rand.IntN(900_000), rand.IntN(300))
				_ = storefront.Publish("shop", keys[rand.IntN(len(keys))], false, false, amqp.Publishing{Body: body, ContentType: "application/json"})
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
}
