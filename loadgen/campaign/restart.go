package campaign

import (
	"context"
	"errors"
	"net/url"
	"syscall"
	"time"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// run ends the server under load and starts it again. The run goes on, and insists
// on every message that was confirmed.
func (r restart) run(ctx context.Context, server *rig.Broker, address string, w loadgen.Workload, opts loadgen.Options) (loadgen.Result, error) {
	signal := syscall.SIGTERM
	if r.By == "kill" {
		signal = syscall.SIGKILL
	}
	var timer *time.Timer
	ended := make(chan error, 1)
	// settle waits for an end that has begun, and prevents one that has not.
	settle := func() (began bool, err error) {
		if timer == nil || timer.Stop() {
			return false, nil
		}
		return true, <-ended
	}

	show, settled, restarted := opts.Progress, false, false
	opts.Progress = func(p loadgen.Progress) {
		if timer == nil && p.Elapsed > 0 {
			timer = time.AfterFunc(r.After.value()-p.Elapsed, func() { ended <- server.End(signal) })
		}
		show(p)
	}
	opts.Restarted = func(cause error) (string, error) {
		if settled {
			return "", cause // The broker went a second time, of itself.
		}
		settled = true
		if began, err := settle(); !began {
			return "", cause
		} else if err != nil {
			return "", err
		}
		if err := server.Restart(ctx); err != nil {
			return "", err
		}
		restarted = true
		if address = server.URL; w.TLS {
			address = server.TLSURL
		}
		parsed, err := url.Parse(address)
		if err != nil {
			return "", err
		}
		return parsed.Host, nil
	}
	result, err := loadgen.Run(ctx, address, w, opts)
	if !settled {
		_, endErr := settle()
		err = errors.Join(err, endErr)
	}
	if err == nil && !restarted {
		err = errors.New("the run ended before its restart")
	}
	return result, err
}
