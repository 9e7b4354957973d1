package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// rabbitStarted is in the last line that RabbitMQ prints as it starts.
const rabbitStarted = "completed with"

// StartRabbitMQ runs the RabbitMQ installed under prefix, with no plugins but
// those that opts names, and returns once it accepts connections. The prefix is
// laid out as conda-forge's package is: Erlang in bin, and the server in
// lib/rabbitmq.
func StartRabbitMQ(ctx context.Context, prefix string, opts Options) (*Broker, error) {
	return start(ctx, "rabbitmq", opts, func(ctx context.Context, b *Broker) error {
		prefix, err := filepath.Abs(prefix)
		if err != nil {
			return err
		}
		server, err := FindRabbitMQ(prefix)
		if err != nil {
			return err
		}
		ports, err := freePorts(6)
		if err != nil {
			return err
		}
		node := rabbitNode{
			prefix: prefix, dir: b.dir,
			amqpPort: ports[0], distPort: ports[1], epmdPort: ports[2], tlsPort: ports[3], httpPort: ports[4], metricsPort: ports[5],
		}
		b.rabbit = node
		if err := node.writeConfig(opts, b.certificate); err != nil {
			return err
		}

		// Left to itself, Erlang starts epmd as a daemon that outlives the node.
		epmd, err := b.spawn(node.env(), filepath.Join(prefix, "bin", "epmd"))
		if err != nil {
			return err
		}
		if err := epmd.await(ctx, func() bool { return accepts(node.epmdPort) }); err != nil {
			return err
		}

		script, err := b.spawn(node.env(), server)
		if err != nil {
			return err
		}
		// The management port opens before the API behind it works, so ports are
		// not enough to go by.
		started := func() bool { return bytes.Contains(script.output(), []byte(rabbitStarted)) && accepts(node.amqpPort) }
		if err := script.await(ctx, started); err != nil {
			return err
		}
		b.URL = guestURL("amqp", loopback(node.amqpPort)) + "/"
		if opts.TLS {
			b.TLSURL = guestURL("amqps", loopback(node.tlsPort)) + "/"
		}
		if opts.Management {
			b.HTTPURL = guestURL("http", loopback(node.httpPort))
		}
		if opts.Metrics {
			b.MetricsURL = "http://" + loopback(node.metricsPort) + "/metrics"
		}
		b.PID, err = node.pid()
		return err
	})
}

// FindRabbitMQ returns the script that starts the RabbitMQ under prefix.
func FindRabbitMQ(prefix string) (string, error) {
	server := rabbitScript(prefix, "rabbitmq-server")
	_, err := os.Stat(server)
	return server, err
}

func rabbitScript(prefix, name string) string {
	return filepath.Join(prefix, "lib", "rabbitmq", "sbin", name)
}

// A rabbitNode is the files and ports that keep one RabbitMQ apart from others.
type rabbitNode struct {
	prefix, dir                    string
	amqpPort, distPort, epmdPort   string
	tlsPort, httpPort, metricsPort string // used if the options ask for them
}

func (n rabbitNode) path(name string) string { return filepath.Join(n.dir, name) }

func (n rabbitNode) writeConfig(opts Options, certificate Certificate) error {
	config := fmt.Sprintf("listeners.tcp.1 = %s\ndistribution.listener.interface = 127.0.0.1\n", loopback(n.amqpPort))
	var plugins []string
	if opts.TLS {
		config += fmt.Sprintf("listeners.ssl.1 = %s\nssl_options.certfile = %s\nssl_options.keyfile = %s\nssl_options.verify = verify_none\n",
			loopback(n.tlsPort), certificate.CertFile, certificate.KeyFile)
	}
	if opts.Management {
		config += fmt.Sprintf("management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %s\n", n.httpPort)
		plugins = append(plugins, "rabbitmq_management")
	}
	if opts.Metrics {
		config += fmt.Sprintf("prometheus.tcp.ip = 127.0.0.1\nprometheus.tcp.port = %s\n", n.metricsPort)
		plugins = append(plugins, "rabbitmq_prometheus")
	}
	if opts.ConsistentHash {
		plugins = append(plugins, "rabbitmq_consistent_hash_exchange")
	}
	if err := os.WriteFile(n.path("rabbitmq.conf"), []byte(config), 0o600); err != nil {
		return err
	}
	return os.WriteFile(n.path("enabled_plugins"), []byte("["+strings.Join(plugins, ",")+"].\n"), 0o600)
}

func (n rabbitNode) env() []string {
	return []string{
		"PATH=" + filepath.Join(n.prefix, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + n.dir, // for the Erlang cookie
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP=" + n.path("erl_crash.dump"),
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + n.epmdPort,
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + n.path("advanced.config"),
		"RABBITMQ_CONF_ENV_FILE=" + n.path("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE=" + n.path("rabbitmq.conf"),
		"RABBITMQ_DIST_PORT=" + n.distPort,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + n.path("enabled_plugins"),
		"RABBITMQ_LOG_BASE=" + n.path("log"),
		"RABBITMQ_MNESIA_BASE=" + n.path("data"),
		"RABBITMQ_NODENAME=rig@localhost", // Its data is found by this name, and its epmd knows no other node.
		"RABBITMQ_PID_FILE=" + n.path("pid"),
	}
}

// pid is the Erlang VM's process, which is a child of the start script.
func (n rabbitNode) pid() (int, error) {
	text, err := os.ReadFile(n.path("pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(text)))
}

// freePorts returns n different loopback ports that nothing listens on.
func freePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		l, err := net.Listen("tcp", loopback("0"))
		if err != nil {
			return nil, err
		}
		defer l.Close() // Held to the end, so that no port is given twice.
		ports[i] = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func accepts(port string) bool {
	c, err := net.DialTimeout("tcp", loopback(port), pollInterval)
	if err != nil {
		return false
	}
	c.Close()
	return true
}

func loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
