package admin

import (
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/broker"
)

// nodeName stands for the one node wherever RabbitMQ lists a cluster's.
const nodeName = "leveret@localhost"

// clusterName has the host's name, as RabbitMQ's does, so that dashboards tell brokers apart.
var clusterName = func() string {
	host, err := os.Hostname()
	if err != nil {
		return nodeName
	}
	return "leveret@" + host
}()

var nodeRoutes = []route{
	{path: "nodes", who: monitor, methods: methods{"GET": listNodes}},
	{path: "nodes/{node}", who: monitor, methods: methods{"GET": getNode}},
	{path: "cluster-name", who: manager, changer: &administrator, methods: methods{
		"GET": constant(dict{"name": clusterName}), "PUT": refuse("setting the cluster's name"),
	}},
	{path: "version", who: manager, methods: methods{"GET": getVersion}},
}

// A Node is what the API says of the process, beyond what the broker knows.
type Node struct {
	// RabbitMQVersion is the release that clients should take the broker for.
	Version, RabbitMQVersion string
	DataDir                  string
	Started                  time.Time
	Listeners                []Listener
	// Full reports whether a new client would be turned away.
	Full func() bool
	// LoopsBusy returns how long each event loop has worked.
	LoopsBusy func() []time.Duration
}

// A Listener is a port on which the process serves.
type Listener struct {
	// Protocol is RabbitMQ's name: amqp, amqp/ssl, http, https or http/prometheus.
	Protocol string
	Address  netip.AddrPort
	// Expiry returns when its present certificate ends. It is nil without TLS.
	Expiry func() time.Time
}

// Describe says what the process is. It comes before Attach.
func (s *Server) Describe(node Node) { s.node = node }

func listenerForm(l Listener) dict {
	return dict{
		"node": nodeName, "protocol": l.Protocol, "ip_address": l.Address.Addr().String(), "port": l.Address.Port(), "tls": l.Expiry != nil,
	}
}

var nodeGauges = gauges[totalsRow]{overviewGauges.stats, []group{churn}}

func (r *request) nodeShape() shape[totalsRow] {
	node, storage, memory, alarms := &r.server.node, r.broker.StorageStats(), r.broker.MemoryUse(), r.broker.Alarms()
	return nodeGauges.shape().with(fixed[totalsRow](dict{
		"name": nodeName, "type": "disc", "running": true, "being_drained": false, "partitions": []any{}, "rates_mode": "basic",
		"rabbitmq_version": node.RabbitMQVersion, "db_dir": node.DataDir, "exchange_types": exchangeTypes(),
		"os_pid": strconv.Itoa(os.Getpid()), "uptime": time.Since(node.Started).Milliseconds(), "processors": runtime.NumCPU(),
		"fd_used": openFiles(), "fd_total": maxFiles(),
		"mem_used": memory.Total, "mem_limit": memory.Budget, "mem_alarm": alarms.Memory,
		"disk_free": storage.FreeBytes, "disk_free_limit": storage.DiskFloor, "disk_free_alarm": alarms.Disk,
		// rabbitmqadmin cannot read a node without these.
		"run_queue": 0, "proc_total": 0, "enabled_plugins": []any{}, "applications": []any{}, "erlang_version": "", "erlang_full_version": "",
	}))
}

func maxFiles() uint64 {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // it fails only for a bad argument
	return files.Cur
}

func openFiles() int64 {
	if info, err := os.Stat("/proc/self/fd"); err == nil && info.Size() > 0 { // Linux has the count there since 6.2
		return info.Size()
	}
	entries, _ := os.ReadDir("/dev/fd")
	return int64(len(entries))
}

func listNodes(r *request) (reply, error) {
	return r.nodeShape().listAll(r, func() ([]*broker.Totals, error) { return []totalsRow{new(totalsOf(r.broker, nil))}, nil })
}

func getNode(r *request) (reply, error) {
	if r.names["node"] != nodeName {
		return reply{}, errNotFound
	}
	return r.nodeShape().show(r, new(totalsOf(r.broker, nil))), nil
}

func getVersion(r *request) (reply, error) { return found(r.server.node.RabbitMQVersion), nil }
