package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveretmq/leveret/broker"
)

// Of these checks, those that are always passed are about what holds on one node
// whenever the API answers at all: it does not before recovery is over, or in a stop.
var checkRoutes = []route{
	check("alarms", checkAlarms),
	check("local-alarms", checkAlarms),
	check("certificate-expiration/{within}/{unit}", checkCertificates),
	check("port-listener/{port}", checkPort),
	check("protocol-listener/{protocols}", checkProtocols),
	check("below-node-connection-limit", checkConnections),
	check("ready-to-serve-clients", checkConnections),
	check("is-in-service", passes),
	check("virtual-hosts", passes),
	check("reached-target-cluster-size", passes),
	check("metadata-store/initialized", passes),
	check("metadata-store/initialized/with-data", passes),
	check("node-is-quorum-critical", constant(dict{"status": "ok", "reason": "single node cluster"})),
	check("node-is-mirror-sync-critical", constant(dict{"status": "ok", "reason": "single node cluster"})),
	check("quorum-queues-without-elected-leaders/all-vhosts", passes),
	check("quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}", passes),
	check("quorum-queues-without-elected-leaders/vhost/{vhost}", passes),
	check("quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}", passes),
	{path: "healthchecks/node", who: monitor, methods: methods{"GET": passes}},
	{path: "healthchecks/node/{node}", who: monitor, methods: methods{"GET": passes}},
	{path: "aliveness-test/{vhost}", who: member, methods: methods{"GET": testAliveness}},
}

func check(path string, handle func(*request) (reply, error)) route {
	return route{path: "health/checks/" + path, who: manager, methods: methods{"GET": handle}}
}

func passes(*request) (reply, error) { return health(true), nil }

func fails(reason string, details dict) (reply, error) {
	details["status"], details["reason"] = "failed", reason
	return reply{http.StatusServiceUnavailable, details}, nil
}

func checkAlarms(r *request) (reply, error) {
	var list []dict
	alarms := r.broker.Alarms()
	if alarms.Disk {
		list = append(list, dict{"node": nodeName, "resource": "disk"})
	}
	if alarms.Memory {
		list = append(list, dict{"node": nodeName, "resource": "memory"})
	}
	if list != nil {
		return fails("There are alarms in effect in the cluster", dict{"alarms": list})
	}
	return passes(r)
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func checkCertificates(r *request) (reply, error) {
	within, err := strconv.ParseInt(r.names["within"], 10, 24)
	days := daysIn[strings.ToLower(r.names["unit"])]
	if err != nil {
		return reply{}, badRequest("Invalid expiration value.")
	} else if days == 0 {
		return reply{}, badRequest("Time unit not recognised. Supported units: days, weeks, months, years.")
	}
	var expiring []dict
	for _, l := range r.server.node.Listeners {
		if l.Expiry != nil && l.Expiry().Before(time.Now().AddDate(0, 0, int(within)*days)) {
			expiring = append(expiring, dict{
				"node": nodeName, "protocol": l.Protocol, "interface": l.Address.Addr().String(), "port": l.Address.Port(),
				"certfile_expires_on": []string{l.Expiry().Format(time.DateTime)},
			})
		}
	}
	if expiring != nil {
		return fails("Certificates expiring", dict{"expired": expiring})
	}
	return passes(r)
}

func checkPort(r *request) (reply, error) {
	port, err := strconv.Atoi(r.names["port"])
	if err != nil {
		return reply{}, badRequest("Invalid port")
	}
	var ports []int
	for _, l := range r.server.node.Listeners {
		ports = append(ports, int(l.Address.Port()))
	}
	if !slices.Contains(ports, port) {
		return fails("No active listener", dict{"missing": port, "ports": ports})
	}
	return found(dict{"status": "ok", "port": port}), nil
}

var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0.9.1": "amqp", "amqp0-9-1": "amqp", "amqp0_9_1": "amqp", "amqps": "amqp/ssl",
	"management": "http", "management_ui": "http", "http_api": "http", "ui": "http", "prometheus": "http/prometheus",
}

func checkProtocols(r *request) (reply, error) {
	var protocols, absent []string
	for _, l := range r.server.node.Listeners {
		protocols = append(protocols, l.Protocol)
	}
	for name := range strings.SplitSeq(strings.ToLower(r.names["protocols"]), ",") {
		if name = cmp.Or(protocolAliases[name], name); !slices.Contains(protocols, name) {
			absent = append(absent, name)
		}
	}
	if absent != nil {
		return fails("No active listener", dict{"missing": absent, "protocols": protocols})
	}
	return found(dict{"status": "ok", "protocols": protocols}), nil
}

func checkConnections(r *request) (reply, error) {
	if full := r.server.node.Full; full != nil && full() {
		return fails("node connection limit is reached", dict{})
	}
	return passes(r)
}

// testAliveness has a loop open and close a channel. It sends no message, so that
// neither an alarm nor a permission can fail it.
func testAliveness(r *request) (reply, error) {
	return health(true), tersely(r.visit(func(*broker.Visit) error { return nil }))
}
