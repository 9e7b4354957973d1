package rig

import (
	"context"
	"os/exec"
)

// Ctl returns a rabbitmqctl command for a broker from StartRabbitMQ.
func (b *Broker) Ctl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, rabbitScript(b.rabbit.prefix, "rabbitmqctl"), args...)
	cmd.Env = append(b.rabbit.env(), "LANG=C.UTF-8")
	return cmd
}
