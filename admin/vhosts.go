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

// nodeName stands for the one node wherever RabbitMQ lists a cluster's.
const nodeName = "leveret@localhost"

type vhostMetadata struct {
	Description      string `json:"description"`
	Tags             tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type"`
}

// vhostSettings are what can be put.
type vhostSettings struct {
	vhostMetadata
	Protected bool `json:"protected_from_deletion"`
	Tracing   bool `json:"tracing"`
}

type vhostJSON struct {
	Name string `json:"name"`
	vhostSettings
	Metadata     vhostMetadata     `json:"metadata"`
	ClusterState map[string]string `json:"cluster_state"`
}

func vhostForm(v broker.VHostSpec) vhostJSON {
	metadata := vhostMetadata{v.Description, v.Tags, v.DefaultQueueType}
	return vhostJSON{v.Name, vhostSettings{vhostMetadata: metadata}, metadata, map[string]string{nodeName: "running"}}
}

// listVHosts shows a user who may not monitor only where it has a permission.
func listVHosts(r *request) (reply, error) {
	visible := r.vhostsOf(monitor)
	vhosts := slices.DeleteFunc(r.broker.VHosts(), func(v broker.VHostSpec) bool { return !visible(v.Name) })
	return listOf(vhosts, vhostForm), nil
}

func getVHost(r *request) (reply, error) {
	v, err := r.broker.FindVHost(r.vhost)
	return found(vhostForm(v)), err
}

func putVHost(r *request) (reply, error) {
	var body struct {
		vhostSettings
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
