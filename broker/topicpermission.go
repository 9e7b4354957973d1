package broker

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/meta"
)

// A TopicPermission narrows the routing keys with which a user may publish to
// (Write) and bind to (Read) one topic exchange. In its patterns, {username} and
// {vhost} stand for those names, taken literally.
type TopicPermission struct {
	User, VHost, Exchange string
	Write, Read           string
}

type topicRule struct {
	TopicPermission
	patterns [mayRead + 1]pattern
}

func (p TopicPermission) holder() (user, vhost string) { return p.User, p.VHost }

func (p TopicPermission) put() meta.Change { return meta.PutTopicPermission(meta.TopicPermission(p)) }

func (p TopicPermission) compile() (_ func(*rights) error, err error) {
	if p.Exchange != "" { // RabbitMQ's exports can hold the default exchange, to no effect
		if err := CheckName("exchange", p.Exchange); err != nil {
			return nil, err
		}
	}
	compiled := &topicRule{TopicPermission: p}
	expand := strings.NewReplacer("{username}", regexp.QuoteMeta(p.User), "{vhost}", regexp.QuoteMeta(p.VHost))
	for may, text := range map[permission]string{mayWrite: p.Write, mayRead: p.Read} {
		if compiled.patterns[may], err = compilePattern(may.String(), expand.Replace(text)); err != nil {
			return nil, err
		}
	}
	return func(r *rights) error {
		topics := make(map[string]*topicRule, len(r.topics)+1)
		maps.Copy(topics, r.topics)
		topics[p.Exchange], r.topics = compiled, topics
		return checkCount("topic permissions for a user in a vhost", len(topics)-1, maxTopicPermissions)
	}, nil
}

// TopicPermissions returns a user's topic permissions in a virtual host, in order.
// An empty name stands for all.
func (b *Broker) TopicPermissions(user, vhost string) (list []TopicPermission) {
	for _, r := range b.access.selectRights(user, vhost) {
		for _, topic := range r.topics {
			list = append(list, topic.TopicPermission)
		}
	}
	slices.SortFunc(list, func(x, y TopicPermission) int {
		return cmp.Or(cmp.Compare(x.User, y.User), cmp.Compare(x.VHost, y.VHost), cmp.Compare(x.Exchange, y.Exchange))
	})
	return list
}

// PutTopicPermission sets a topic permission, for open sessions too, and returns
// once it is stored. It reports whether it is the user's first in its virtual host.
func (b *Broker) PutTopicPermission(p TopicPermission) (first bool, err error) {
	old, err := b.putRule(p)
	return len(old.topics) == 0, err
}

// DeleteTopicPermissions removes a user's topic permission for an exchange, or with
// an empty name for all exchanges, and returns once that is stored.
func (b *Broker) DeleteTopicPermissions(user, vhost, exchange string) error {
	return b.revoke(user, vhost, func(r *rights) (changes []meta.Change) {
		r.topics = maps.Clone(r.topics)
		for name := range r.topics {
			if exchange == "" || name == exchange {
				delete(r.topics, name)
				changes = append(changes, meta.DeleteTopicPermission(user, vhost, name))
			}
		}
		return changes
	})
}
