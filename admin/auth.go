package admin

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/broker"
)

const maxLoggedNameBytes = 255

var (
	errNoLogin = &refusal{status: http.StatusUnauthorized}
	// RabbitMQ spells this one with a z, and the others with an s.
	errLoginFailed = &refusal{http.StatusUnauthorized, "not_authorized", "Not_Authorized"}
	errCrossSite   = &refusal{http.StatusForbidden, "forbidden", "requests from another site's page are refused"}
)

// checkHeaders refuses what can be refused without the broker.
func checkHeaders(w http.ResponseWriter, r *http.Request) error {
	if crossSite(r) {
		return errCrossSite
	}
	if _, _, ok := r.BasicAuth(); !ok {
		// A challenge to a page's script would open the browser's own dialog, and the
		// browser would then remember that login beyond the page's logout.
		if mode := r.Header.Get("Sec-Fetch-Mode"); mode == "navigate" || mode == "" && r.Referer() == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Leveret Management"`)
		}
		return errNoLogin
	}
	return nil
}

// crossSite reports whether a browser sends the request for another origin's
// page, in which case it may add a login that it remembers.
func crossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	// Over plain HTTP to any host but loopback, browsers send only these.
	if origin := cmp.Or(r.Header.Get("Origin"), r.Referer()); origin != "" {
		parsed, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(parsed.Host, r.Host)
	}
	return false
}

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP"}

// origin says where a request comes from. A page can reach loopback under a name
// that its own DNS answers for, and a proxy on loopback speaks for anybody.
func origin(r *http.Request) broker.Origin {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	address, _ := netip.ParseAddr(host)
	local := address.IsLoopback() || strings.EqualFold(host, "localhost")
	proxied := slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" })
	return broker.Origin{Address: remote.Addr().Unmap(), Indirect: !local || proxied}
}

// authorize logs the caller in, and checks its role.
func (s *Server) authorize(r *request, needed role) (err error) {
	hr := r.http
	name, password, _ := hr.BasicAuth()
	over := make(chan struct{})
	attempt := r.broker.Login(name, []byte(password), origin(hr), func() { close(over) })
	if !attempt.Over() {
		select {
		case <-over:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
	if r.caller, err = attempt.Result(); kindOf(err) == broker.AccessRefused {
		s.logger.Warn("HTTP login refused", "client", hr.RemoteAddr, "user", name[:min(len(name), maxLoggedNameBytes)], "reason", err)
		return errLoginFailed
	} else if err != nil {
		return err
	}
	return cmp.Or(manager.check(r), needed.check(r))
}
