package rig

import (
	"context"
	"os/exec"
	"path/filepath"
)

// Ctl returns a rabbitmqctl command for a broker from StartRabbitMQ.
func (b *Broker) Ctl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(b.rabbit.prefix, "lib", "rabbitmq", "sbin", "rabbitmqctl"), args...)
	cmd.Env = append(b.rabbit.env(), "LANG=C.UTF-8")
	return cmd
}
