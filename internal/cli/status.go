package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/management"
)

type statusCommand struct{ connection }

func (*statusCommand) Help() string {
	return "The exit code is 6 while a memory or disk alarm is on."
}

func (c *statusCommand) Run(ctx context.Context, p *Process) error {
	client, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	var overview management.Object
	if err := client.Get(ctx, "overview", &overview); err != nil {
		return err
	}
	// Only a user with the monitoring tag may see nodes.
	nodes, err := client.List(ctx, "nodes", "name", "uptime", "mem_used", "disk_free", "mem_alarm", "disk_free_alarm")
	if err != nil && ExitCode(err) != exitDenied {
		return err
	}
	if c.JSON {
		overview["nodes"] = nodes
		err = printJSON(p.Stdout, overview)
	} else {
		err = printRows(p.Stdout, statusRows(overview, nodes))
	}
	if on := alarms(nodes); err == nil && len(on) > 0 {
		return failf(exitIncomplete, "an alarm is on: %s", strings.Join(on, ", "))
	}
	return err
}

func statusRows(overview management.Object, nodes []management.Object) [][]string {
	count := func(field string) string {
		n, _ := overview.Int(field)
		return humanize.Comma(n)
	}
	rate := func(event string) any { return cmp.Or(overview.Field("message_stats."+event+"_details.rate"), 0) }
	product := cmp.Or(overview.Text("product_name"), "RabbitMQ")
	rows := [][]string{{"Broker", product + " " + cmp.Or(overview.Text("product_version"), overview.Text("rabbitmq_version"))}}
	for _, node := range nodes {
		uptime, _ := node.Int("uptime")
		memory, _ := node.Int("mem_used")
		disk, _ := node.Int("disk_free")
		rows = append(rows, []string{"Node", fmt.Sprintf("%s, up %v, %s of memory used, %s of disk free", node.Text("name"),
			time.Duration(uptime/1000)*time.Second, humanize.IBytes(uint64(memory)), humanize.IBytes(uint64(disk)))})
	}
	for _, kind := range []string{"Connections", "Channels", "Consumers", "Exchanges", "Queues"} {
		rows = append(rows, []string{kind, count("object_totals." + strings.ToLower(kind))})
	}
	return append(rows,
		[]string{"Messages", count("queue_totals.messages_ready") + " ready, " + count("queue_totals.messages_unacknowledged") + " unacked"},
		[]string{"Each second", fmt.Sprintf("%v published, %v delivered", rate("publish"), rate("deliver_get"))})
}

func alarms(nodes []management.Object) (on []string) {
	for _, node := range nodes {
		if node["mem_alarm"] == true {
			on = append(on, "memory of "+node.Text("name"))
		}
		if node["disk_free_alarm"] == true {
			on = append(on, "disk of "+node.Text("name"))
		}
	}
	return on
}
