package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// These tests make the requests of tools that are too heavy to install for a test,
// and look at the fields that those read.

func TestWhatKEDAAndFlowerAskFor(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("management").permitAll()
	tool, c, queues := u.as(u.name, tenantPassword), u.connect(), "queues/"+u.vhost
	for _, name := range []string{"jobs.high", "jobs.low", "other"} {
		_, err := c.QueueDeclare(name, true, false, false, false, nil)
		must(t, err)
	}
	c.publish("", "jobs.high", numbers(3)...)
	c.publish("", "jobs.low", "one")
	c.get("jobs.high")

	// KEDA over AMQP says that the queue is not durable, whatever it is.
	q, err := c.QueueDeclarePassive("jobs.high", false, false, false, false, nil)
	must(t, err)
	equal(t, "ready", q.Messages, 2)

	tool.shows(queues+"/jobs.high", "name=jobs.high messages=3 messages_ready=2 messages_unacknowledged=1")
	tool.answers("GET", queues+"/missing", "", 404, "")
	matching := func(pattern string, pageSize int) string {
		return fmt.Sprintf("%s?page=1&use_regex=true&pagination=false&name=%s&page_size=%d", queues, url.QueryEscape(pattern), pageSize)
	}
	tool.shows(matching(`^jobs\..+$`, 100), "page_count=1 items.#=2 items.0.messages=3 items.0.messages_ready=2 items.1.messages=1")
	tool.shows(matching(`^jobs\..+$`, 1), "page_count=2") // by which it knows that it has not seen all
	tool.shows(matching(`^none$`, 100), "items.#=0")

	// Flower takes the whole list.
	tool.shows(queues, "#=3 0.name=jobs.high 0.messages=3 0.messages_ready=2 0.messages_unacknowledged=1 0.consumers=0")

	if binaryPath == "" {
		return // RabbitMQ takes several of its intervals to show a rate
	}
	eventually(t, func() error {
		c.publish("", "other", "one")
		c.get("other")
		stats := lookUp(tool.fetch(queues+"/other"), "message_stats")
		for _, name := range []string{"publish_details.rate", "deliver_get_details.rate"} {
			if rate, _ := lookUp(stats, name).(float64); rate <= 0 {
				return fmt.Errorf("no %s in %v", name, stats)
			}
		}
		return nil
	})
}

// A plan has no changes if each resource reads back as it was written.
func TestWhatTerraformAsksFor(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	named := strings.NewReplacer("VHOST", u.vhost, "USER", u.name).Replace
	const (
		policy   = `{"vhost":"VHOST","pattern":".*","apply-to":"queues","name":"p","priority":%d,"definition":{"max-length":%[1]d}}`
		exchange = `{"type":"topic","durable":true,"arguments":{"alternate-exchange":"ae"}}`

		exchangeState = "vhost=VHOST type=topic durable=true auto_delete=false arguments=map[alternate-exchange:ae]"
		policyState   = "name=p pattern=.* apply-to=queues priority=2 definition=map[max-length:2]"
	)
	resources := []struct {
		path   string
		bodies []string // to create it, and to update it
		state  string
	}{
		{"vhosts/VHOST", []string{
			`{"description":"","tags":"","tracing":false}`, `{"description":"d","tags":"","default_queue_type":"classic","tracing":false}`,
		}, "name=VHOST description=d default_queue_type=classic tracing=false"},
		{"users/USER", []string{
			`{"name":"","tags":"","password":"p"}`, `{"name":"","tags":"management,x","password":"q"}`,
		}, "name=USER tags.#=2 tags.0=management tags.1=x"},
		{"permissions/VHOST/USER", []string{
			`{"configure":".*","write":".*","read":".*"}`, `{"configure":"","write":"","read":".*"}`,
		}, "user=USER vhost=VHOST configure= write= read=.*"},
		{"topic-permissions/VHOST/USER", []string{
			`{"exchange":"amq.topic","write":".*","read":""}`,
		}, "#=1 0.user=USER 0.vhost=VHOST 0.exchange=amq.topic 0.write=.* 0.read="},
		{"policies/VHOST/p", []string{fmt.Sprintf(policy, 1), fmt.Sprintf(policy, 2)}, policyState},
		{"operator-policies/VHOST/p", []string{fmt.Sprintf(policy, 1), fmt.Sprintf(policy, 2)}, policyState},
		{"exchanges/VHOST/x", []string{exchange}, exchangeState},
		{"exchanges/VHOST/y", []string{exchange}, exchangeState},
		{"queues/VHOST/q", []string{
			`{"type":"","durable":true,"arguments":{"x-message-ttl":5000}}`,
		}, "name=q vhost=VHOST durable=true auto_delete=false arguments.x-message-ttl=5000"},
	}
	for _, r := range resources {
		for _, body := range r.bodies {
			u.put(named(r.path), named(body))
		}
		u.shows(named(r.path), named(r.state))
	}

	limits := named("vhost-limits/VHOST")
	u.remove(limits + "/max-queues") // an update clears them, whether or not they are set
	u.put(limits+"/max-queues", `{"value":10}`)
	u.shows(limits, "#=1 0.value=map[max-queues:10]")

	for kind, name := range map[string]string{"queue": "q", "exchange": "y"} {
		for rest, state := range map[string]string{
			`"routing_key":"","arguments":{}`:           "0.routing_key= 0.arguments=map[]",
			`"routing_key":"a.#","arguments":{"k":"v"}`: "0.routing_key=a.# 0.arguments=map[k:v]",
		} {
			path := named("bindings/VHOST/e/x/" + kind[:1] + "/" + name)
			key := u.postBinding(path, named(`{"source":"x","vhost":"VHOST","destination":"`+name+`","destination_type":"`+kind+`",`+rest+"}"))
			u.shows(path, "#=1 0.source=x 0.destination="+name+" 0.destination_type="+kind+" 0.properties_key="+key+" "+state)
			u.remove(path + "/" + url.PathEscape(key))
			u.shows(path, "#=0")
		}
	}
	for _, r := range slices.Backward(resources) {
		u.remove(named(r.path))
		u.answers("GET", named(r.path), "", 404, "")
	}
}

// postBinding returns the end of the new binding's location, which Terraform keeps as its id.
func (m management) postBinding(path, body string) (key string) {
	m.t.Helper()
	r, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.base+"/api/"+path, strings.NewReader(body))
	must(m.t, err)
	r.Header.Set("Content-Type", "application/json")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	must(m.t, err)
	defer response.Body.Close()
	equal(m.t, "status", response.StatusCode, http.StatusCreated)
	location := response.Header.Get("Location")
	key, err = url.PathUnescape(location[strings.LastIndex(location, "/")+1:])
	must(m.t, err)
	return key
}
