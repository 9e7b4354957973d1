package admin

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/leveretmq/leveret/broker"
)

// A definitionsFile is RabbitMQ's format, in every variant that its releases from
// 3.8 on write. A pointer is for a key that must be there, or whose default is not zero.
type definitionsFile struct {
	RabbitVersion   string `json:"rabbit_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version,omitzero"`
	Format          string `json:"rabbitmq_definition_format"`
	ClusterName     string `json:"original_cluster_name,omitzero"`
	Explanation     string `json:"explanation,omitzero"`

	// The file of one virtual host describes that at the top.
	VHostName   string                 `json:"original_vhost_name,omitzero"`
	Description string                 `json:"description,omitzero"`
	Metadata    *object[metadataEntry] `json:"metadata,omitzero"`
	Limits      *object[broker.Limits] `json:"limits,omitzero"`

	Users            []userEntry       `json:"users,omitzero"`
	VHosts           []vhostEntry      `json:"vhosts,omitzero"`
	Permissions      []permissionEntry `json:"permissions,omitzero"`
	TopicPermissions []permissionEntry `json:"topic_permissions,omitzero"`
	GlobalParameters []parameterEntry  `json:"global_parameters,omitzero"`
	Parameters       []parameterEntry  `json:"parameters"`
	Policies         []policyEntry     `json:"policies"`
	Queues           []queueEntry      `json:"queues"`
	Exchanges        []exchangeEntry   `json:"exchanges"`
	Bindings         []bindingEntry    `json:"bindings"`
	Unknown          unknownKeys       `json:",embed"`
}

type unknownKeys map[string]jsontext.Value

type userEntry struct {
	Name         *string               `json:"name"`
	Password     string                `json:"password,omitzero"`
	PasswordHash string                `json:"password_hash"`
	Algorithm    string                `json:"hashing_algorithm"`
	Tags         tags                  `json:"tags"`
	Limits       object[broker.Limits] `json:"limits"`
	Unknown      unknownKeys           `json:",embed"`
}

type metadataEntry struct {
	Description      string  `json:"description"`
	Tags             tags    `json:"tags"`
	DefaultQueueType string  `json:"default_queue_type"`
	Protected        boolean `json:"protected_from_deletion,omitzero"`
}

type vhostEntry struct {
	Name *string `json:"name"`
	metadataEntry
	Metadata object[metadataEntry] `json:"metadata"`
	Limits   object[broker.Limits] `json:"limits,omitzero"`
	Unknown  unknownKeys           `json:",embed"`
}

// A permissionEntry has Configure, or else is a topic permission and has Exchange.
type permissionEntry struct {
	User      *string     `json:"user"`
	VHost     *string     `json:"vhost"`
	Exchange  *string     `json:"exchange,omitzero"`
	Configure *string     `json:"configure,omitzero"`
	Write     *string     `json:"write"`
	Read      *string     `json:"read"`
	Unknown   unknownKeys `json:",embed"`
}

// The components of the parameters that are more than a plugin's settings.
const (
	limitsComponent         = "vhost-limits"
	policyComponent         = "policy"
	operatorPolicyComponent = "operator_policy"
)

// A placement is the name of something in a virtual host.
type placement struct {
	Name  *string `json:"name"`
	VHost string  `json:"vhost,omitzero"`
}

type parameterEntry struct {
	placement
	Component string         `json:"component"`
	Value     jsontext.Value `json:"value"`
	Unknown   unknownKeys    `json:",embed"`
}

type policyValue struct {
	Pattern    *string       `json:"pattern"`
	ApplyTo    string        `json:"apply-to"`
	Definition object[table] `json:"definition"`
	Priority   int64         `json:"priority"`
}

type policyEntry struct {
	placement
	policyValue
	Unknown unknownKeys `json:",embed"`
}

type queueEntry struct {
	placement
	Type       string        `json:"type,omitzero"` // from rabbitmqctl
	Durable    *boolean      `json:"durable"`
	AutoDelete boolean       `json:"auto_delete"`
	Arguments  object[table] `json:"arguments"`
	Unknown    unknownKeys   `json:",embed"`
}

type exchangeEntry struct {
	placement
	Type       *string       `json:"type"`
	Durable    *boolean      `json:"durable"`
	AutoDelete boolean       `json:"auto_delete"`
	Internal   boolean       `json:"internal"`
	Arguments  object[table] `json:"arguments"`
	Unknown    unknownKeys   `json:",embed"`
}

type bindingEntry struct {
	Source          *string       `json:"source"`
	VHost           string        `json:"vhost,omitzero"`
	Destination     *string       `json:"destination"`
	DestinationType string        `json:"destination_type"`
	Key             string        `json:"routing_key"`
	Arguments       object[table] `json:"arguments"`
	Unknown         unknownKeys   `json:",embed"`
}

// An object is a JSON object, which some releases write as a list of pairs.
type object[T any] struct{ value T }

func (o object[T]) MarshalJSON() ([]byte, error) {
	if t, ok := any(&o.value).(*table); ok && len(*t) == 0 { // as most arguments are
		return []byte("{}"), nil
	}
	return json.Marshal(o.value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func (o *object[T]) UnmarshalJSON(text []byte) error {
	var pairs [][2]jsontext.Value
	if text[0] == '[' && json.Unmarshal(text, &pairs) == nil {
		members := make([]string, len(pairs))
		for i, pair := range pairs {
			members[i] = string(pair[0]) + ":" + string(pair[1])
		}
		if text = []byte("{" + strings.Join(members, ",") + "}"); !jsontext.Value(text).IsValid() {
			return errors.New("it must be an object")
		}
	}
	return json.Unmarshal(text, &o.value)
}

// queueType reads a type's name, or that of RabbitMQ's module for it.
func queueType(name string) string {
	if name == "undefined" {
		return ""
	} else if module, ok := strings.CutPrefix(name, "rabbit_"); ok {
		return strings.TrimSuffix(module, "_queue")
	}
	return name
}
