//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/leveretmq/leveret/internal/rig"
)

// output returns what a command prints. It must succeed.
func output(cmd *exec.Cmd) []byte {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%v: %w: %s", cmd, err, &complaints))
	}
	return printed
}

func (b *bench) command(args ...string) []byte {
	return output(exec.CommandContext(b.ctx, b.Leveret, args...))
}

// operatorCommands sets leveret's commands against rabbitmqctl's, each on its own broker.
func (c *contest) operatorCommands(brokers pair, queues int) {
	size := counted(queues, "queues")
	run := func(broker *rig.Broker, ours []string, theirs ...string) []byte {
		if brokers.isRabbit(broker) {
			return output(broker.Ctl(c.ctx, theirs...))
		}
		return c.command(append(ours, "--url", broker.HTTPURL)...)
	}
	c.repeat("`leveret status`", size, brokers, func(broker *rig.Broker) {
		same("it names the node", bytes.Contains(run(broker, []string{"status"}, "status"), []byte("@")), true)
	})
	c.repeat("`leveret list queues`, of one virtual host", counted(queues/c.Runs, "queues"), brokers, func(broker *rig.Broker) {
		holds(run(broker, []string{"list", "queues", "--vhost", "run-0"}, "list_queues", "--vhost", "run-0"), "queue-", queues/c.Runs)
	})
	var file []byte
	c.repeat("`leveret export`", size, brokers, func(broker *rig.Broker) {
		exported := run(broker, []string{"export"}, "export_definitions", "-")
		if holds(bytes.ReplaceAll(exported, []byte(" "), nil), `"name":"queue-`, queues); !brokers.isRabbit(broker) {
			file = exported
		}
	})
	// rabbitmqctl does not wait for its import.
	c.run("`leveret import`", size, brokers[:1], func(*rig.Broker, int) cost {
		target := c.leveret()
		cmd := exec.CommandContext(c.ctx, c.Leveret, "import", "-", "--url", target.HTTPURL)
		cmd.Stdin = bytes.NewReader(file)
		defer func() { holds(c.api(target, "GET", "queues?columns=name", ""), "queue-", queues) }()
		return once(target, func() { output(cmd) })
	})
}

// data measures the commands that handle messages, which RabbitMQ does not have: on one
// deep queue, and on many shallow ones.
func (b *bench) data() {
	table := b.contest("Command", span)
	for _, messages := range []int{100_000, 1_000_000} {
		table.dataCommands(", one queue", 1, b.scaled(messages))
	}
	for _, queues := range []int{200, 2000} {
		table.dataCommands(", 10 in each queue", b.scaled(queues), 10*b.scaled(queues))
	}
}

func (c *contest) dataCommands(shape string, queues, messages int) {
	defer c.clear()
	source, size := c.leveret(), counted(messages, "messages")
	c.api(source, "POST", "definitions/%2F", definitionsOf(queues, queues))
	c.connect(source).confirming().publish(messages, noise(backlogBodyBytes), queueNames(queues)...)
	if queues == 1 {
		count := max(messages/1000, 1)
		c.repeat("`leveret peek`", counted(count, "of "+size), pair{source}, func(*rig.Broker) {
			holds(c.command("peek", "queue-0", "--count", fmt.Sprint(count), "--json", "--url", source.HTTPURL), `"payload_bytes"`, count)
		})
	}

	copies := must(os.MkdirTemp(c.Dir, "backups-"))
	defer os.RemoveAll(copies)
	readsAll := func(args ...string) {
		var report struct{ Messages int }
		check(json.Unmarshal(c.command(append(args, "--json")...), &report))
		same("the messages in a backup", report.Messages, messages)
	}
	c.run("`leveret backup`"+shape, size, pair{source}, func(_ *rig.Broker, run int) cost {
		return once(source, func() { readsAll("backup", filepath.Join(copies, fmt.Sprint(run)), "--url", source.HTTPURL) })
	})
	c.repeat("`leveret check`"+shape, size, pair{source}, func(*rig.Broker) { readsAll("check", "--data-dir", filepath.Join(copies, "0")) })

	// Each run moves the messages on to a new broker. The CPU is the target's.
	c.run("`leveret migrate`"+shape, size, pair{source}, func(*rig.Broker, int) cost {
		target := c.leveret()
		moved := once(target, func() { c.command("migrate", "--from", source.HTTPURL, "--to", target.HTTPURL) })
		check(source.End(syscall.SIGKILL))
		source = target
		return moved
	})
	c.connect(source).subscribe(window, queueNames(queues)...).consume(messages, queues == 1)
}
