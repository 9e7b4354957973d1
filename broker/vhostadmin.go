package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/meta"
)

// fallbackQueueType is the default queue type of a virtual host that names none.
const fallbackQueueType = classic

// A VHostSpec describes a virtual host.
type VHostSpec struct {
	Name, Description string
	Tags              []string
	// DefaultQueueType is the type of queues that are declared without one.
	DefaultQueueType string
}

func (spec VHostSpec) check() error {
	switch {
	case !slices.Contains([]string{"", classic, quorum}, spec.DefaultQueueType):
		return errorf(PreconditionFailed, "default queue type '%.255s' is not supported; use classic or quorum", spec.DefaultQueueType)
	case len(spec.Description) > maxDescriptionBytes:
		return errorf(PreconditionFailed, "the description is longer than %d bytes", maxDescriptionBytes)
	case strings.Contains(strings.Join(spec.Tags, ""), ","):
		return errorf(PreconditionFailed, "a virtual host's tag cannot hold a comma")
	}
	return cmp.Or(CheckName("virtual host", spec.Name), checkTags(spec.Tags))
}

func (v *vhost) describe(row meta.VHost) {
	v.description, v.defaultQueueType = row.Description, row.DefaultQueueType
	v.tags = strings.FieldsFunc(row.Tags, func(r rune) bool { return r == ',' })
}

func (v *vhost) spec() VHostSpec {
	return VHostSpec{v.name, v.description, slices.Clone(v.tags), v.defaultQueueType}
}

// vhost finds a virtual host. The topology lock or that of access is held.
func (b *Broker) vhost(name string) (*vhost, error) {
	if v := b.vhosts[name]; v != nil {
		return v, nil
	}
	return nil, errorf(NotFound, "no vhost '%s'", name)
}

// VHosts returns all virtual hosts, by name.
func (b *Broker) VHosts() []VHostSpec {
	b.access.mu.Lock()
	list := make([]VHostSpec, 0, len(b.vhosts))
	for _, v := range b.vhosts {
		list = append(list, v.spec())
	}
	b.access.mu.Unlock()
	slices.SortFunc(list, func(x, y VHostSpec) int { return cmp.Compare(x.Name, y.Name) })
	return list
}

// FindVHost returns an existing virtual host.
func (b *Broker) FindVHost(name string) (VHostSpec, error) {
	b.access.mu.Lock()
	defer b.access.mu.Unlock()
	v, err := b.vhost(name)
	if err != nil {
		return VHostSpec{}, err
	}
	return v.spec(), nil
}

// PutVHost creates a virtual host, in which its creator gets every permission, or
// describes an existing one anew. It returns once that is stored.
func (b *Broker) PutVHost(spec VHostSpec, creator string) (created bool, err error) {
	err = b.administer(func() ([]meta.Change, error) {
		created = b.vhosts[spec.Name] == nil
		return b.putVHost(spec, creator)
	})
	return created, err
}

func (b *Broker) putVHost(spec VHostSpec, creator string) ([]meta.Change, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	if b.vhosts[spec.Name] != nil {
		return []meta.Change{b.setVHost(spec)}, nil
	}
	if err := checkCount("virtual hosts", len(b.vhosts), maxVHosts); err != nil {
		return nil, err
	}
	changes := []meta.Change{b.setVHost(spec)}
	grant := fullPermission(creator, spec.Name)
	if err := b.applyRule(grant); err != nil {
		b.logger.Warn("nobody has permissions in a new virtual host", "vhost", spec.Name, "reason", err)
		return changes, nil
	}
	return append(changes, grant.put()), nil
}

// setVHost creates or describes a virtual host whose spec has been checked.
func (b *Broker) setVHost(spec VHostSpec) meta.Change {
	row := meta.VHost{
		Name: spec.Name, Description: spec.Description, Tags: strings.Join(spec.Tags, ","),
		DefaultQueueType: cmp.Or(spec.DefaultQueueType, fallbackQueueType),
	}
	if b.vhosts[spec.Name] == nil {
		b.addVHost(spec.Name)
	}
	b.vhosts[spec.Name].describe(row)
	return meta.PutVHost(row)
}

// DeleteVHost deletes a virtual host with all that is in it, closes its sessions,
// and returns once that is stored. The loops must be running. The end of the
// context ends only the wait.
func (b *Broker) DeleteVHost(ctx context.Context, name string) error {
	lp, done := b.loops[0], make(chan error, 1)
	lp.Post(func() { done <- lp.deleteVHost(name) })
	select {
	case err := <-done:
		return cmp.Or(err, b.flushMeta())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (lp *Loop) deleteVHost(name string) error {
	b := lp.broker
	b.lockTopology()
	defer b.unlockTopology()
	v, err := b.vhost(name)
	if err != nil {
		return err
	}
	b.unlist(v)
	// One change takes all its rows, so that a crash leaves all of it or nothing.
	b.commit(nil, meta.DeleteVHost(name))
	v.removeContents(lp)
	return nil
}

// unlist shuts everybody out of a virtual host.
func (b *Broker) unlist(v *vhost) {
	a := &b.access
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range a.accounts {
		for s := range u.sessions {
			if s.vhost == v {
				s.dismiss(fmt.Sprintf("vhost '%s' is deleted", v.name))
			}
		}
		if u.rights[v.name] != nil {
			a.setRights(u, v.name, rights{})
		}
	}
	delete(b.vhosts, v.name)
	v.deleted = true
}
