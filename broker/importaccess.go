package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/leveretmq/leveret/broker/password"
	"github.com/leveretmq/leveret/meta"
)

// maxImportedPasswords may be given in the clear in one import. Each takes a tenth of a second.
const maxImportedPasswords = 100

// The parts of a plan that are slow, which are hashes and patterns, are prepared
// with no lock held. The rest of this file runs under the locks of access.

type preparedUser struct {
	UserSpec
	hash *password.Hash
}

func userName(name string) objectName  { return objectName{kind: "user", name: name} }
func vhostName(name string) objectName { return objectName{kind: "vhost", name: name} }

func (p *plan) prepareUsers(ctx context.Context, users []UserDefinition) (prepared []preparedUser) {
	passwords := 0
	for _, u := range users {
		if u.Password != "" {
			if passwords++; passwords > maxImportedPasswords {
				p.refuse(userName(u.Name), fmt.Errorf("an import takes %d passwords in the clear; give a password_hash", maxImportedPasswords))
				continue
			}
		}
		if hash, err := p.broker.access.prepareUser(ctx, u.UserSpec, u.Password); err != nil {
			p.refuse(userName(u.Name), err)
		} else {
			prepared = append(prepared, preparedUser{u.UserSpec, hash})
		}
	}
	return prepared
}

func (p *plan) addUser(u preparedUser) {
	a := &p.broker.access
	old := a.accounts[u.Name]
	isNew := old == nil && !p.users[u.Name]
	if old != nil && old.hash.Text() == u.hash.Text() && slices.Equal(old.tags, u.Tags) && old.limits.has(u.Limits) {
		return
	} else if isNew {
		if err := checkCount("users", len(a.accounts)+len(p.users), maxUsers); err != nil {
			p.refuse(userName(u.Name), err)
			return
		}
		p.users[u.Name] = true
	}
	p.store("users", isNew, func() []meta.Change { return a.putUser(u.UserSpec, u.hash) })
}

func (l Limits) has(others Limits) bool { return maps.Equal(l, l.with(others)) }

// vhost returns the stand-in of a virtual host that exists or will.
func (p *plan) vhost(name string) (*vhost, error) {
	if live := p.broker.vhosts[name]; live != nil && p.vhosts[name] == nil {
		v := p.standIn(name)
		v.description, v.tags, v.defaultQueueType = live.description, live.tags, live.defaultQueueType
		v.policies, v.limits = live.policies, live.limits
	}
	return p.vhosts[name], p.need(vhostName(name), p.vhosts[name] != nil)
}

func (p *plan) standIn(name string) *vhost {
	p.vhosts[name] = &vhost{name: name, byName: new(exchange), exchanges: make(map[string]*exchange), queues: make(map[string]*Queue)}
	return p.vhosts[name]
}

// addVHost keeps what the definition leaves out, as those of RabbitMQ's older releases do.
func (p *plan) addVHost(spec VHostSpec, creator string) {
	if err := (VHostSpec{Name: defaultVHost, DefaultQueueType: spec.DefaultQueueType}).check(); err != nil {
		p.skip(fmt.Sprintf("the default queue type of %s", vhostName(spec.Name)), err)
		spec.DefaultQueueType = ""
	}
	v, _ := p.vhost(spec.Name)
	isNew, err := v == nil, spec.check()
	if isNew {
		err = cmp.Or(err, checkCount("virtual hosts", len(p.broker.vhosts)+p.report.Created["vhosts"], maxVHosts))
	}
	if err != nil {
		p.refuse(vhostName(spec.Name), err)
		return
	} else if isNew {
		v = p.standIn(spec.Name)
		for name, typ := range builtinExchanges {
			v.exchanges[name] = standInExchange(v, ExchangeSpec{Name: name, Type: typ, Durable: true}, nil)
		}
	}
	spec.Description, spec.DefaultQueueType = cmp.Or(spec.Description, v.description), cmp.Or(spec.DefaultQueueType, v.defaultQueueType)
	if len(spec.Tags) == 0 {
		spec.Tags = v.tags
	}
	if !isNew && spec.Description == v.description && spec.DefaultQueueType == v.defaultQueueType && slices.Equal(spec.Tags, v.tags) {
		return
	}
	v.description, v.tags, v.defaultQueueType = spec.Description, spec.Tags, spec.DefaultQueueType
	p.store("vhosts", isNew, func() []meta.Change { return []meta.Change{p.broker.setVHost(spec)} })
	if grant := fullPermission(creator, spec.Name); isNew && p.broker.access.accounts[creator] != nil {
		add, _ := grant.compile()
		p.addRule(preparedRule{grant, "permissions", add})
	}
}

func (p *plan) addLimits(l VHostLimits) {
	v, err := p.vhost(l.VHost)
	if err = cmp.Or(err, l.Limits.checkForVHost()); err != nil {
		p.skip(fmt.Sprintf("the limits of %s", vhostName(l.VHost)), err)
		return
	}
	if !v.limits.has(l.Limits) {
		p.store("vhost_limits", len(v.limits) == 0, func() []meta.Change { return p.broker.vhosts[l.VHost].addLimits(l.Limits) })
		v.limits = v.limits.with(l.Limits)
	}
	if _, set := l.Limits[queueLimit]; set {
		p.ownQueueLimit[l.VHost] = true
	}
}

type holder struct{ user, vhost string }

type preparedRule struct {
	rule
	kind string
	add  func(*rights) error
}

// prepareRules puts topic permissions first. They narrow what a permission allows,
// so that must not be imported without them.
func (p *plan) prepareRules(d *Definitions) (prepared []preparedRule) {
	prepare := func(r preparedRule) {
		var err error
		if r.add, err = r.compile(); err != nil {
			p.refuse(r.name(), err)
		} else {
			prepared = append(prepared, r)
		}
	}
	each(d.TopicPermissions, func(r TopicPermission) { prepare(preparedRule{rule: r, kind: "topic_permissions"}) })
	each(d.Permissions, func(r Permission) { prepare(preparedRule{rule: r, kind: "permissions"}) })
	return prepared
}

func (r preparedRule) name() objectName {
	user, vhost := r.holder()
	if r.kind == "permissions" {
		return objectName{"the permission of user", user, vhost}
	}
	return topicPermissionName(user, vhost)
}

func topicPermissionName(user, vhost string) objectName {
	return objectName{"a topic permission of user", user, vhost}
}

func (p *plan) addRule(r preparedRule) {
	a := &p.broker.access
	user, vhost := r.holder()
	_, err := p.vhost(vhost)
	err = cmp.Or(err, p.need(userName(user), a.accounts[user] != nil || p.users[user]))
	if r.kind == "permissions" {
		err = cmp.Or(err, p.need(topicPermissionName(user, vhost), true))
	}
	old, planned := p.rights[holder{user, vhost}]
	if u := a.accounts[user]; u != nil && !planned {
		old = u.rightsIn(vhost)
	}
	next := old
	err = cmp.Or(err, r.add(&next))
	isNew := next.count() > old.count()
	if isNew {
		err = cmp.Or(err, checkCount("permissions", a.permissions+p.permissions, maxPermissions))
	}
	if err != nil {
		p.refuse(r.name(), err)
	} else if !old.holds(r.rule) {
		p.rights[holder{user, vhost}], p.permissions = next, p.permissions+next.count()-old.count()
		p.store(r.kind, isNew, func() []meta.Change {
			a.setRights(a.accounts[user], vhost, next)
			return []meta.Change{r.put()}
		})
	}
}

func (r *rights) holds(wanted rule) bool {
	if topic, ok := wanted.(TopicPermission); ok {
		return r.topics[topic.Exchange] != nil && r.topics[topic.Exchange].TopicPermission == topic
	}
	return r.names != nil && r.names.Permission == wanted
}

func (p Policy) objectName() objectName {
	if p.Operator {
		return objectName{"operator policy", p.Name, p.VHost}
	}
	return objectName{"policy", p.Name, p.VHost}
}

func (p *plan) preparePolicies(policies []Policy) (prepared []*policy) {
	for _, spec := range policies {
		if compiled, err := spec.compile(); err != nil {
			p.skip(spec.objectName(), err)
		} else {
			prepared = append(prepared, compiled)
		}
	}
	return prepared
}

func (p *plan) addPolicy(compiled *policy) {
	v, err := p.vhost(compiled.VHost)
	if err != nil {
		p.skip(compiled.objectName(), err)
		return
	}
	old := v.policies.find(compiled.Name, compiled.Operator)
	if err := v.policies.checkRoom(); old == nil && err != nil {
		p.skip(compiled.objectName(), err)
		return
	}
	for key := range compiled.Definition.All() {
		if policyKeys[string(key)].idle {
			p.noteIdle(string(key), compiled.objectName())
		}
	}
	if old != nil && old.sameAs(compiled) {
		return
	}
	v.policies = v.policies.with(compiled)
	kind := map[bool]string{false: "policies", true: "operator_policies"}[compiled.Operator]
	p.store(kind, old == nil, func() []meta.Change { return []meta.Change{p.changed.put(p.broker.vhosts[v.name], compiled)} })
}
