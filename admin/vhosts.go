package admin

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/broker"
)

var vhostRoutes = []route{
	{path: "vhosts", who: manager, methods: methods{"GET": listVHosts}},
	{path: "vhosts/{vhost}", who: administrator, methods: methods{"GET": getVHost, "PUT": putVHost, "DELETE": deleteVHost}},
}

type vhostMetadata struct {
	Description      string `json:"description"`
	Tags             tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type"`
}

type vhostRow struct {
	broker.VHostSpec
	totals *broker.Totals
}

var (
	vhostBasics = shape[vhostRow]{
		"name":               func(v vhostRow) any { return v.Name },
		"description":        func(v vhostRow) any { return v.Description },
		"tags":               func(v vhostRow) any { return tags(v.Tags) },
		"default_queue_type": func(v vhostRow) any { return v.DefaultQueueType },
		"metadata":           func(v vhostRow) any { return vhostMetadata{v.Description, v.Tags, v.DefaultQueueType} },
	}.with(fixed[vhostRow](dict{"protected_from_deletion": false, "tracing": false, "cluster_state": map[string]string{nodeName: "running"}}))
	vhostGauges = gauges[vhostRow]{func(v vhostRow) *broker.Stats { return &v.totals.Stats }, []group{backlog, octets, publishStats, deliveryStats}}
	vhostShape  = vhostBasics.with(vhostGauges.shape())
)

func (r *request) vhostShape() shape[vhostRow] {
	if r.flag("disable_stats") {
		return vhostBasics
	}
	return vhostShape
}

// listVHosts shows a user who may not monitor only where it has a permission.
func listVHosts(r *request) (reply, error) {
	visible := r.vhostsOf(monitor)
	return r.vhostShape().listAll(r, func() (rows []vhostRow, _ error) {
		vhosts := slices.DeleteFunc(r.broker.VHosts(), func(v broker.VHostSpec) bool { return !visible(v.Name) })
		r.broker.Inspect(func(c *broker.Census) {
			for _, v := range vhosts {
				rows = append(rows, vhostRow{v, new(c.VHostTotals(v.Name))})
			}
		})
		return rows, nil
	})
}

func getVHost(r *request) (reply, error) {
	spec, err := r.broker.FindVHost(r.vhost)
	if err != nil {
		return reply{}, err
	}
	only := []string{r.vhost}
	v := vhostRow{spec, new(totalsOf(r.broker, only))}
	return r.vhostShape().with(vhostGauges.samples(r, v, subject{kind: "vhost", vhost: r.vhost}, readTotals(only))).show(r, v), nil
}

func putVHost(r *request) (reply, error) {
	var body struct {
		vhostMetadata
		Protected    bool   `json:"protected_from_deletion"`
		Tracing      bool   `json:"tracing"`
		OldQueueType string `json:"defaultqueuetype"` // as RabbitMQ 3's console sends it
	}
	switch err := r.decode(&body); {
	case err != nil:
		return reply{}, err
	case body.Tracing:
		return reply{}, badRequest("tracing is not supported")
	case body.Protected:
		return reply{}, badRequest("protected_from_deletion is not supported")
	}
	spec := broker.VHostSpec{Name: r.vhost, Description: body.Description, Tags: body.Tags}
	if queueType := cmp.Or(body.DefaultQueueType, body.OldQueueType); queueType != "undefined" {
		spec.DefaultQueueType = queueType
	}
	created, err := r.broker.PutVHost(spec, r.caller.Name())
	return stored(created), err
}

func deleteVHost(r *request) (reply, error) { return noContent, r.broker.DeleteVHost(r.ctx, r.vhost) }
