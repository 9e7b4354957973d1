package admin

import (
	"cmp"
	"strings"
	"time"

	"github.com/leveretmq/leveret/broker"
)

var connectionRoutes = []route{
	{path: "connections", who: manager, methods: methods{"GET": listConnections}},
	{path: "vhosts/{vhost}/connections", who: member, methods: methods{"GET": listConnections}},
	{path: "connections/{connection}", who: manager, methods: methods{"GET": getConnection, "DELETE": closeConnection}},
	{path: "connections/username/{owner}", who: manager, methods: methods{"GET": listUserConnections, "DELETE": closeUserConnections}},
}

type connectionRow = *broker.ConnectionInfo

func ofTLS(get func(*broker.PeerTLS) string) func(connectionRow) any {
	return func(c connectionRow) any {
		if c.TLS == nil {
			return null
		}
		return orNull(get(c.TLS))
	}
}

var connectionShape = shape[connectionRow]{
	"name":              func(c connectionRow) any { return c.Name },
	"vhost":             func(c connectionRow) any { return c.VHost },
	"user":              func(c connectionRow) any { return c.User },
	"node":              always[connectionRow](nodeName),
	"type":              always[connectionRow]("network"),
	"state":             func(c connectionRow) any { return c.State },
	"protocol":          func(c connectionRow) any { return c.Protocol },
	"auth_mechanism":    func(c connectionRow) any { return orNull(c.Mechanism) },
	"host":              func(c connectionRow) any { return c.Local.Addr().String() },
	"port":              func(c connectionRow) any { return int(c.Local.Port()) },
	"peer_host":         func(c connectionRow) any { return c.Remote.Addr().String() },
	"peer_port":         func(c connectionRow) any { return int(c.Remote.Port()) },
	"connected_at":      func(c connectionRow) any { return c.ConnectedAt.UnixMilli() },
	"channels":          func(c connectionRow) any { return c.Channels },
	"channel_max":       func(c connectionRow) any { return c.ChannelMax },
	"frame_max":         func(c connectionRow) any { return c.FrameMax },
	"timeout":           func(c connectionRow) any { return int(c.Heartbeat / time.Second) },
	"client_properties": func(c connectionRow) any { return tableForm(c.Properties) },
	"user_provided_name": func(c connectionRow) any {
		value, _ := c.Properties.Get("connection_name")
		name, _ := value.Bytes()
		return orNothing(textForm(name))
	},
	"ssl":               func(c connectionRow) any { return c.TLS != nil },
	"ssl_protocol":      ofTLS(func(t *broker.PeerTLS) string { return strings.Replace(t.Version, "TLS ", "tlsv", 1) }),
	"ssl_cipher":        ofTLS(func(t *broker.PeerTLS) string { return t.CipherSuite }),
	"peer_cert_subject": ofTLS(func(t *broker.PeerTLS) string { return t.Subject }),
	"peer_cert_issuer":  ofTLS(func(t *broker.PeerTLS) string { return t.Issuer }),
	"peer_cert_validity": ofTLS(func(t *broker.PeerTLS) string {
		if t.NotAfter.IsZero() {
			return ""
		}
		return t.NotBefore.Format(time.RFC3339) + " - " + t.NotAfter.Format(time.RFC3339)
	}),
}.with(gauges[connectionRow]{func(c connectionRow) *broker.Stats { return &c.Stats }, []group{octets}}.shape())

func peerForm(p *broker.Peer) any {
	if p == nil {
		return nil
	}
	return dict{"name": p.Name, "peer_host": p.Remote.Addr().String(), "peer_port": p.Remote.Port()}
}

// visibleClients tests for the connections that a list shows: those in the path's
// virtual host, and only the caller's own unless it may monitor.
func (r *request) visibleClients() func(broker.Client) bool {
	all := monitor.includes(r.caller)
	return func(c broker.Client) bool {
		return (all || c.User == r.caller.Name()) && (r.vhost == "" || c.VHost == r.vhost)
	}
}

// checkUser lets the caller at a user's connections if it is that user, or has a role.
func (r *request) checkUser(name string, otherwise role) error {
	if name != r.caller.Name() && !otherwise.includes(r.caller) {
		return notAuthorised(refusedObject)
	}
	return nil
}

func named(name string) func(broker.Client) bool {
	return func(c broker.Client) bool { return c.Name == name }
}

func listConnections(r *request) (reply, error) {
	return connectionShape.listAll(r, func() ([]connectionRow, error) {
		rows, err := r.broker.Connections(r.ctx, r.visibleClients())
		return rows, cmp.Or(err, r.checkOwner())
	})
}

func (r *request) findConnection(needed role) (connectionRow, error) {
	rows, err := r.broker.Connections(r.ctx, named(r.names["connection"]))
	if len(rows) == 0 {
		return nil, cmp.Or(err, error(errNotFound))
	}
	return rows[0], r.checkUser(rows[0].User, needed)
}

func getConnection(r *request) (reply, error) {
	c, err := r.findConnection(monitor)
	if err != nil {
		return reply{}, err
	}
	return connectionShape.show(r, c), nil
}

func (r *request) closeClients(wanted func(broker.Client) bool) (reply, error) {
	return noContent, r.broker.CloseConnections(r.ctx, wanted, cmp.Or(r.http.Header.Get("X-Reason"), "Closed via management plugin"))
}

func closeConnection(r *request) (reply, error) {
	c, err := r.findConnection(administrator)
	if err != nil {
		return reply{}, err
	}
	return r.closeClients(func(other broker.Client) bool { return other == c.Client })
}

func (r *request) ownedByUser(c broker.Client) bool { return c.User == r.names["owner"] }

func listUserConnections(r *request) (reply, error) {
	if err := r.checkUser(r.names["owner"], monitor); err != nil {
		return reply{}, err
	}
	brief := make(shape[connectionRow])
	for _, name := range []string{"name", "vhost", "user", "node"} {
		brief[name] = connectionShape[name]
	}
	return brief.listAll(r, func() ([]connectionRow, error) { return r.broker.Connections(r.ctx, r.ownedByUser) })
}

func closeUserConnections(r *request) (reply, error) {
	if err := r.checkUser(r.names["owner"], administrator); err != nil {
		return reply{}, err
	}
	return r.closeClients(r.ownedByUser)
}
