//go:build console

package console_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
)

// CONSOLE_QUEUES sets the number of queues. With -v, the test logs how long each step took.
func TestALongListByKeyboard(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("CONSOLE_QUEUES"), "120"))
	must(t, err)
	p := signedIn(t)
	name := func(i int) string { return fmt.Sprintf("q%06d", i) }
	for i := range count {
		_, err := p.channel.QueueDeclare(name(i), false, false, false, true, nil)
		must(t, err)
	}
	publish := func(i, messages int) {
		for range messages {
			must(t, p.channel.Publish("", name(i), false, false, amqp.Publishing{}))
		}
	}
	publish(77, 2)
	p.hasReady(name(77), 2)
	step := func(what, first string, act func()) {
		start := time.Now()
		act()
		p.shows("tbody tr:first-child a", first)
		t.Log(what, time.Since(start).Round(time.Millisecond))
	}
	p.visit("Exchanges")
	step("open", name(0), func() { p.visit("Queues") })
	p.sees("1–50 of " + humanize.Comma(int64(count)))
	step("turn the page", name(50), func() { p.press("Next page") })
	step("sort", name(77), func() { p.press("Ready") })
	step("search", name(77), func() {
		p.search("q00007")
		p.sees("1–10 of 10")
	})

	// The row that has the focus keeps it while the rows change places.
	p.keys(kb.ArrowDown)
	publish(71, 3)
	publish(72, 4)
	p.shows("tbody tr:nth-child(-n+3) a", name(72), name(71), name(77))
	p.await("document.activeElement.textContent === %v", name(77))
	p.keys(kb.ArrowUp + kb.Enter)
	p.shows("h1", name(71))
}
