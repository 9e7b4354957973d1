//go:build console

package report

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/leveretmq/leveret/internal/plain"
)

// survey lists the page's heading, the titles of the charts that show, and what is wrong.
const survey = `[
  document.querySelector('h1').textContent,
  ...[...document.querySelectorAll('svg')].filter((svg) => svg.checkVisibility()).map((svg) => {
    const drawn = [...svg.querySelectorAll('polyline, rect')].some((e) => e.getBBox().width > 10);
    if (svg.getBoundingClientRect().width < svg.viewBox.baseVal.width / 2) return 'WRONG: a chart too small to read';
    return drawn ? svg.querySelector('.title').textContent : 'WRONG: an empty chart';
  }),
  document.querySelector('script, img') ? 'WRONG: a name became markup' : '',
  document.documentElement.scrollWidth > document.documentElement.clientWidth ? 'WRONG: the page is too wide' : '',
].join('\n')`

func TestThePageShowsItsChartsInChromium(t *testing.T) {
	const patience = 90 * time.Second
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	// Without its policy, which would hide an attempt to load something.
	page := strings.Replace(written(t, everyChart(hostile).WriteHTML), "Content-Security-Policy", "none", 1)
	var strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			strays.Add(1)
		}
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	ctx, release := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience))...)
	defer release()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	for _, width := range []int64{1280, 390} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate(server.URL)); err != nil {
			t.Fatal(err)
		}
		seen, err := chromedp.Run(ctx, chromedp.Evaluate[string](survey))
		if err != nil || strings.Contains(seen, "WRONG") || strays.Load() > 0 {
			t.Errorf("at %d pixels, with %d other requests: %v\n%s", width, strays.Load(), err, seen)
		}
		name := plain.Text(hostile)
		wantIn(t, seen, name+"\nTimes better than old", "Throughput by size: "+name, "Latency against load: load",
			"Latency by percentile: "+name, "Timeline of throughput: "+name)
	}
}
