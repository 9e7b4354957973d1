package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leveretmq/leveret/broker/password"
)

// Credentials are a user's name and password.
type Credentials struct {
	Name, Password string
	// Throwaway ones end with the process, and are not worth a slow hash.
	Throwaway bool
}

// definition returns the first user of a new data directory. Guest's password is no
// secret, so it gets a hash that costs nothing.
func (c Credentials) definition() UserDefinition {
	u := UserDefinition{UserSpec{Name: cmp.Or(c.Name, guestName), Tags: []string{AdministratorTag}}, c.Password}
	if c.Name == "" {
		u.PasswordHash = password.NewFast([]byte(guestName)).Text()
	} else if c.Throwaway {
		u.PasswordHash, u.Password = password.NewFast([]byte(c.Password)).Text(), ""
	}
	return u
}

// provision imports, as one, what the configuration asks for at each start. A data
// directory is new until that has succeeded. As in RabbitMQ, one that is started with
// definitions gets no guest.
func (b *Broker) provision() error {
	cfg, first := &b.cfg, b.cfg.FirstUser.definition()
	d, names := *cmp.Or(cfg.Definitions, new(Definitions)), cfg.VHosts
	hasFirst := b.access.accounts[first.Name] != nil
	if len(b.vhosts)+len(b.access.accounts) == 0 {
		names = append([]string{defaultVHost}, names...)
		if hasFirst = cfg.Definitions == nil || cfg.FirstUser.Name != ""; hasFirst {
			d.Users = append([]UserDefinition{first}, d.Users...)
		}
	} else if !hasFirst && cfg.FirstUser.Name != "" {
		b.logger.Warn("the first user is not created, since the data directory is not new", "user", first.Name)
	}
	for _, name := range names {
		if b.vhosts[name] != nil {
			continue
		}
		if d.VHosts = slices.Concat([]VHostSpec{{Name: name}}, d.VHosts); hasFirst {
			d.Permissions = slices.Concat([]Permission{fullPermission(first.Name, name)}, d.Permissions)
		} else if cfg.Definitions == nil {
			b.logger.Warn("nobody has permissions in a new virtual host", "vhost", name)
		}
	}
	report, err := b.Import(context.Background(), &d, ImportOptions{SkipUnsupported: cfg.SkipUnsupported})
	if cfg.Definitions == nil {
		return err
	} else if err != nil {
		return fmt.Errorf("definitions: %w", err)
	}
	cfg.Definitions = nil // they may be large
	report.Log(b.logger)
	return nil
}
