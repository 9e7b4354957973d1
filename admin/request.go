package admin

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/leveretmq/leveret/broker"
)

// A request is a call of the management API by somebody who may make it.
type request struct {
	ctx        context.Context // ends when the broker begins to stop, or after waitTimeout
	server     *Server
	attachment *attachment
	broker     *broker.Broker // nil on a public route
	caller     broker.User
	http       *http.Request
	header     http.Header // of the response
	query      url.Values
	body       []byte
	bulky      bool // it has one of the server's tokens
	// names has those in its path, by what the route calls them. The three commonest
	// are fields too, which are empty where the route has none.
	names                 map[string]string
	user, vhost, exchange string
}

func (r *request) flag(name string) bool { return r.query.Get(name) == "true" }

// columns returns nil if all are wanted.
func (r *request) columns() []string {
	if list := r.query.Get("columns"); list != "" {
		return strings.Split(list, ",")
	}
	return nil
}

// amount reads a parameter that is a number of things.
func (r *request) amount(name string, otherwise int) (int, error) {
	if !r.query.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < 0 {
		return 0, badRequest(name + " must be a whole number, 0 or more")
	}
	return n, nil
}

// checkVHost checks that the virtual host in the path exists, if there is one.
func (r *request) checkVHost() (err error) {
	if r.vhost != "" {
		_, err = r.broker.FindVHost(r.vhost)
	}
	return err
}

// checkOwner checks that the user or the virtual host in a list's path exists.
func (r *request) checkOwner() error {
	if r.user == "" {
		return r.checkVHost()
	}
	_, err := r.broker.FindUser(r.user)
	return err
}

// visit lets the caller use the virtual host in the path as an AMQP client would.
func (r *request) visit(use func(*broker.Visit) error) error {
	if err := r.checkVHost(); err != nil {
		return err
	}
	return r.broker.Visit(r.ctx, r.caller, r.vhost, use)
}

// change is a visit for one declare, delete, bind or unbind.
func (r *request) change(change func(*broker.Session) error) error {
	return tersely(r.visit(func(v *broker.Visit) error { return v.Change(change) }))
}

// declare is change, for a request that says what it could not find.
func (r *request) declare(change func(*broker.Session) error) error {
	if r.checkVHost() != nil {
		return errNoVHost
	}
	err := r.change(change)
	if kindOf(err) == broker.NotFound {
		return missing(err.Error())
	}
	return err
}
