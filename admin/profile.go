package admin

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"time"
)

// These are the paths of net/http/pprof. Importing that package would also serve
// them, with no login, from the default mux of any program that embeds a broker.
var profileRoutes = []route{
	{path: "/debug/pprof", who: administrator, methods: methods{"GET": listProfiles}},
	{path: "/debug/pprof/profile", who: administrator, methods: methods{"GET": record(30, pprof.StartCPUProfile, pprof.StopCPUProfile)}},
	{path: "/debug/pprof/trace", who: administrator, methods: methods{"GET": record(1, trace.Start, trace.Stop)}},
	{path: "/debug/pprof/mutex", who: administrator, methods: methods{"GET": recordWaits("mutex", func(rate int) { runtime.SetMutexProfileFraction(rate) })}},
	{path: "/debug/pprof/block", who: administrator, methods: methods{"GET": recordWaits("block", runtime.SetBlockProfileRate)}},
	{path: "/debug/pprof/{profile}", who: administrator, methods: methods{"GET": getProfile}},
}

const maxProfileSeconds = 300

func listProfiles(*request) (reply, error) {
	names := []string{"profile", "trace"}
	for _, p := range pprof.Profiles() {
		names = append(names, p.Name())
	}
	return found(names), nil
}

func getProfile(r *request) (reply, error) {
	profile := pprof.Lookup(r.names["profile"])
	if profile == nil {
		return reply{}, errNotFound
	} else if r.query.Has("seconds") {
		return reply{}, badRequest("seconds is only for profile, trace, mutex and block; compare two of these with pprof's -base")
	}
	debug, err := r.amount("debug", 0)
	return found(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		if debug > 0 {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		}
		_ = profile.WriteTo(w, debug) // the client may have gone
	})), err
}

// record returns the handler of a profile that takes time. It ends early if its
// connection does, as in a stop.
func record(defaultSeconds int, start func(io.Writer) error, stop func()) func(*request) (reply, error) {
	return func(r *request) (reply, error) {
		seconds, err := r.amount("seconds", defaultSeconds)
		if err != nil || seconds < 1 || seconds > maxProfileSeconds {
			return reply{}, badRequest(fmt.Sprintf("seconds must be from 1 to %d", maxProfileSeconds))
		}
		length := time.Duration(seconds) * time.Second
		return found(http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
			w.Header().Set("Content-Type", "application/octet-stream")
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + writeTimeout)) // it fails if the client has gone
			if err := start(w); err != nil {                                                          // the process has one of each at a time
				explain(unavailable(err.Error())).write(w, hr)
				return
			}
			defer stop()
			select {
			case <-time.After(length):
			case <-hr.Context().Done():
			}
		})), nil
	}
}

// recordWaits returns the handler of a profile that the runtime keeps only while it is
// given a rate, since that slows every wait. The profile adds up over recordings.
func recordWaits(name string, setRate func(int)) func(*request) (reply, error) {
	var recording sync.Mutex
	var out io.Writer
	return record(10, func(w io.Writer) error {
		if !recording.TryLock() {
			return errors.New("that profile is being recorded already")
		}
		out = w
		setRate(1)
		return nil
	}, func() {
		defer recording.Unlock()
		setRate(0)
		_ = pprof.Lookup(name).WriteTo(out, 0) // the client may have gone
	})
}
