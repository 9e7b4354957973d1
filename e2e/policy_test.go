package e2e

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// govern puts a policy, or with "operator-" in front of its path an operator policy.
// The fields beyond the pattern and the definition each start with a comma.
func (u tenant) govern(prefix, name, pattern, definition string, fields ...string) {
	u.t.Helper()
	u.put(prefix+"policies/"+u.vhost+"/"+name, fmt.Sprintf(`{"pattern":%q,"definition":{%s}%s}`, pattern, definition, strings.Join(fields, "")))
}

func (u tenant) setPolicy(name, pattern, definition string, fields ...string) {
	u.t.Helper()
	u.govern("", name, pattern, definition, fields...)
}

// keeps returns how many of five messages a new queue of that name holds on to.
func (c *client) keeps(name string, args ...amqp.Table) int {
	c.t.Helper()
	c.persist("", c.declareAs(name, args...), numbers(5)...)
	return c.deleteQueue(name)
}

func TestPolicyIsStoredListedAndValidated(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("policymaker").permitAll()
	path := "policies/" + u.vhost
	own := u.as(u.name, tenantPassword)
	own.answers("PUT", path+"/p", `{"pattern":"^a","definition":{"max-length":1}}`, 201, "")
	own.answers("PUT", path+"/p", `{"pattern":"^b","apply-to":"queues","priority":-2,"definition":{"expires":9}}`, 204, "")
	want := `{"vhost":"` + u.vhost + `","name":"p","pattern":"^b","apply-to":"queues","priority":-2,"definition":{"expires":9}}`
	own.answers("GET", path+"/p", "", 200, want)
	own.answers("GET", "policies", "", 200, "["+want+"]")
	own.answers("GET", "operator-"+path, "", 200, "[]")
	own.answers("PUT", "operator-"+path+"/p", want, 401, `{"error":"not_authorised","reason":"Not administrator user"}`)
	own.answers("PUT", "policies/%2F/"+u.name, want, 401, "")

	for _, bad := range []struct{ prefix, definition, reason string }{
		{"", ``, "no policy provided"},
		{"", `"message-ttl":-1`, "-1 is not a valid message TTL"},
		{"", `"max-length":"a"`, `<<"a">> is not a valid maximum length`},
		{"", `"expires":0`, "0 is not a valid queue expiry"},
		{"", `"overflow":"x"`, `<<"x">> is not a valid overflow value`},
		{"", `"a":1,"max-priority":2`, `[{<<"a">>,1},{<<"max-priority">>,2}] are not recognised policy settings`},
		{"operator-", `"dead-letter-exchange":"a"`, `[{<<"dead-letter-exchange">>,<<"a">>}] are not recognised policy settings`},
	} {
		u.answers("PUT", bad.prefix+path+"/p", `{"pattern":"","definition":{`+bad.definition+`}}`, 400,
			fmt.Sprintf(`{"error":"bad_request","reason":%q}`, "Validation failed\n\n"+bad.reason+"\n"))
	}
	u.answers("PUT", path+"/p", `{"definition":{"expires":9}}`, 400, `{"error":"bad_request","reason":"[{key_missing,pattern}]"}`)
	u.answers("PUT", path+"/p", `{"pattern":"(","definition":{"expires":9}}`, 400, "")
	u.answers("PUT", path+"/p", `{"pattern":"","apply-to":"some","definition":{"expires":9}}`, 400, "")
	u.answers("PUT", path+"-missing/p", want, 404, `{"error":"not_found","reason":"vhost_not_found"}`)
	u.answers("GET", path, "", 200, "["+want+"]")
	own.remove(path + "/p")
	u.answers("DELETE", path+"/p", "", 404, "")
}

func TestPolicyOfTheHighestPriorityThatFitsTheQueueCounts(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	u.setPolicy("base", `^(?!free)`, `"max-length":4`, `,"priority":-1`)
	u.setPolicy("high", "high", `"max-length":1`, `,"priority":2`)
	u.setPolicy("low", "high|low", `"max-length":2`, `,"priority":1`)
	u.setPolicy("typed", "typed", `"max-length":2`, `,"apply-to":"quorum_queues"`)
	u.setPolicy("elsewhere", "", `"max-length":0`, `,"apply-to":"exchanges","priority":9`)
	u.setPolicy("counted", "counted", `"max-length":2,"delivery-limit":3`)
	u.setPolicy("lazy", "lazy", `"max-length":2,"queue-mode":"lazy"`)
	c := u.administrator()
	for name, want := range map[string][2]int{
		"free": {5, 5}, "other": {4, 4}, "a-high-one": {1, 1}, "low": {2, 2}, "typed": {4, 2}, "counted": {4, 2}, "lazy": {2, 4},
	} {
		equal(t, name, [2]int{c.keeps(name+"-c", classicType), c.keeps(name+"-q", quorumType)}, want)
	}
}

func TestArgumentsPoliciesAndOperatorPoliciesAreWeighed(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	u.setPolicy("length", "^length", `"max-length":3`)
	u.govern("operator-", "strict", "strict", `"max-length":2`)
	u.govern("operator-", "lax", "lax", `"max-length":4`)
	u.setPolicy("mode", "^mode", `"max-length":1,"overflow":"reject-publish"`)
	u.govern("operator-", "overruled", "overruled", `"overflow":"drop-head"`)
	u.setPolicy("dead", "^dead", `"max-length":0,"dead-letter-exchange":"","dead-letter-routing-key":"by-policy"`)
	c := u.administrator()
	equal(t, "lower argument", c.keeps("length-1", maxLength(1)), 1)
	equal(t, "higher argument", c.keeps("length-2", maxLength(4)), 3)
	equal(t, "lower operator policy", c.keeps("length-strict"), 2)
	equal(t, "higher operator policy", c.keeps("length-lax"), 3)
	equal(t, "operator policy alone", c.keeps("lax"), 4)

	all := numbers(4)
	equal(t, "policy", c.offer(c.declareAs("mode"), all...), all[:1])
	equal(t, "operator policy", c.offer(c.declareAs("mode-overruled"), all...), all)
	equal(t, "classic argument", c.offer(c.declareAs("mode-c", overflow("drop-head")), all...), all)
	many := numbers(20) // a quorum queue starts to refuse only once it is over its limit
	equal(t, "a quorum queue refuses", len(c.offer(c.declareAs("mode-q", quorumType, overflow("drop-head")), many...)) < len(many), true)

	c.declareAs("by-policy")
	c.publish("", c.declareAs("dead-1"), "a")
	c.publish("", c.declareAs("dead-2", deadLettersTo(c.declareAs("by-argument"))), "b")
	c.consume("by-policy").gets("a")
	c.consume("by-argument").gets("b")
}

func TestPolicyReachesALiveQueueAndLeavesIt(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	c := u.administrator()
	q, dead := c.declareAs("live"), c.declareAs("dead")
	c.persist("", q, "aaaa", "bbb", "cc", "d")
	u.setPolicy("p", "^live$", `"max-length":3`)
	c.awaitReady(q, 3)
	u.setPolicy("p", "^live$", `"max-length":3,"dead-letter-exchange":"","dead-letter-routing-key":"dead"`)
	u.govern("operator-", "o", "^live$", `"max-length-bytes":3`)
	c.awaitReady(q, 2)
	c.consume(dead).gets("bbb")

	u.remove("operator-policies/" + u.vhost + "/o")
	u.setPolicy("p", "^other$", `"max-length":3`)
	eventually(t, func() error { // RabbitMQ tells its queues after it has answered
		if c.persist("", q, "more"); c.inspect(q).Messages <= 3 {
			return fmt.Errorf("%s is still limited", q)
		}
		return nil
	})
	u.setPolicy("p", "^live$", `"expires":1`)
	awaitGone(t, c.lookUpQueue, q)
}

func TestPolicyGivesTTLAndADeliveryLimit(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	const toDead = `,"dead-letter-exchange":"","dead-letter-routing-key":"dead"`
	u.setPolicy("ttl", "^ttl", `"message-ttl":1`+toDead)
	u.setPolicy("limit", "^limit", `"delivery-limit":1`+toDead)
	c := u.administrator()
	dead := c.consume(c.declareAs("dead"))
	c.publish("", c.declareAs("ttl", messageTTL(distantMillis)), "old")
	equal(t, "reason", dead.gets("old").Headers["x-first-death-reason"], "expired")

	c.publish("", c.declareAs("limit", deliveryLimit(-1)), "poison")
	s := c.consume("limit")
	must(t, s.gets("poison").Reject(true))
	must(t, s.gets("poison*").Reject(true))
	equal(t, "reason", dead.gets("poison").Headers["x-first-death-reason"], "delivery_limit")
}

// One message goes to all the queues, so each must have its own TTL in the journal.
func TestMessageKeepsThePolicysTTLThatHeldWhenItArrived(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"none", "stop", "crash"} {
		b := startBroker(t)
		u := b.management().tenant("").permitAll()
		c := u.connect()
		distant := fmt.Sprint(`"message-ttl":`, distantMillis)
		for name, definition := range map[string]string{"shortened": distant, "lengthened": `"message-ttl":1`, "lifted": `"message-ttl":1`} {
			c.persist("", c.declareAs(name), "front") // it has no TTL, so nothing behind it goes yet
			u.setPolicy(name, name, definition)
			c.bind(name, "amq.fanout", "")
		}
		c.bind(c.declareAs("new"), "amq.fanout", "")
		c.persist("amq.fanout", "", "before")
		u.setPolicy("new", "new", `"message-ttl":0`)
		u.setPolicy("shortened", "shortened", `"message-ttl":0`)
		u.setPolicy("lengthened", "lengthened", distant)
		u.remove("policies/" + u.vhost + "/lifted")
		c.persist("amq.fanout", "", "after")
		if restart := map[string]func(){"stop": b.stop, "crash": b.crash}[end]; restart != nil {
			restart()
			b.start()
			u.management = b.management()
			c = u.connect()
		}
		clock := c.declareAs("clock", messageTTL(2))
		c.persist("", clock, "tick")
		c.awaitReady(clock, 0)
		for q, bodies := range map[string][]string{
			"new": {"before"}, "shortened": {"front", "before"}, "lengthened": {"front", "after"}, "lifted": {"front", "after"},
		} {
			for i := 0; end == "crash" && i < len(bodies); i++ {
				bodies[i] += "*"
			}
			c.holds(q, bodies...)
		}
	}
}

func TestLargeBodiesReachQueuesWhosePoliciesGiveDifferentTTLs(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	u := b.management().tenant("").permitAll()
	u.setPolicy("a", "^a", fmt.Sprint(`"message-ttl":`, distantMillis))
	u.setPolicy("b", "^b", fmt.Sprint(`"message-ttl":`, distantMillis+1))
	c, queues := u.connect(), []string{"a1", "b", "none", "a2"}
	for _, q := range queues {
		c.bind(c.declareAs(q), "amq.fanout", "")
	}
	bodies := []string{strings.Repeat("s", 100<<10), strings.Repeat("l", 1<<20+1)}
	c.persist("amq.fanout", "", bodies...)
	b.crash()
	b.start()
	u.management = b.management()
	c = u.connect()
	for _, q := range queues {
		for _, body := range bodies {
			got, _, err := c.Get(q, true)
			must(t, err)
			equal(t, "the body in "+q+" is whole", string(got.Body) == body, true)
		}
	}
}

func TestPolicyGivesAnExchangeAnAlternate(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	c := u.administrator()
	byPolicy, byArgument := c.durableExchange("fanout"), c.durableExchange("fanout")
	first, second := c.bind(c.declare(), byPolicy, ""), c.bind(c.declare(), byArgument, "")
	own := c.exchangeWith("direct", amqp.Table{"alternate-exchange": byArgument})
	u.setPolicy("p", "", `"alternate-exchange":"`+byPolicy+`"`, `,"apply-to":"exchanges"`)
	c.publish("amq.direct", "", "built in")
	c.publish(c.durableExchange("direct"), "", "new")
	c.publish(own, "", "own")
	equal(t, "the default exchange returns", c.returns("", "nowhere", amqp.Publishing{}), true)
	c.holds(first, "built in", "new")
	c.holds(second, "own")
	u.remove("policies/" + u.vhost + "/p")
	equal(t, "returned", c.returns("amq.direct", "", amqp.Publishing{}), true)
}

func TestPolicyChangesTheTimeoutOfARunningConsumer(t *testing.T) {
	t.Parallel()
	u := startBroker(t).management().tenant("")
	c := u.administrator()
	s := c.consume(c.declareAs("slow"))
	u.setPolicy("p", "slow", fmt.Sprint(`"consumer-timeout":`, distantMillis))
	c.publish("", "slow", "held")
	s.gets("held")
	err := c.closes(func() error { u.setPolicy("p", "slow", `"consumer-timeout":1`); return nil })
	contains(t, "reason", refused(t, err, amqp.PreconditionFailed), "Timeout value used: 1 ms")
}

func TestPoliciesAndLimitsOutliveACrashAndReachABacklogOnDisk(t *testing.T) {
	t.Parallel()
	b := startBroker(t, smallLimits...)
	u := b.management().tenant("").permitAll()
	c := u.connect()
	const count = 3000
	body := strings.Repeat("x", 100)
	for _, q := range []string{"bytes", "old"} {
		c.persist("", c.declareAs(q), strings.Fields(strings.Repeat(body+" ", count))...)
	}
	c.declareAs("dead")
	b.stop()
	b.start()
	u.management = b.management()
	u.setPolicy("bytes", "^bytes", `"max-length-bytes":1000,"dead-letter-exchange":"","dead-letter-routing-key":"dead"`)
	u.setPolicy("old", "^old", `"message-ttl":1`)
	u.setPolicy("spare", "^amq.direct$", `"alternate-exchange":"amq.fanout"`)
	u.govern("operator-", "cap", "^capped", `"max-length":1`)
	u.put("vhost-limits/"+u.vhost+"/max-queues", `{"value":4}`)
	u.put("user-limits/"+u.name+"/max-connections", `{"value":1}`)
	c = u.connect()
	c.awaitReady("bytes", 10)
	c.awaitReady("dead", count-10)
	c.awaitReady("old", count)

	b.crash()
	b.start()
	u.management = b.management()
	c = u.connect()
	c.awaitReady("bytes", 10)
	c.awaitReady("old", count)
	c.bind(c.declareAs("capped"), "amq.fanout", "")
	c.publish("amq.direct", "", "a", "b")
	c.holds("capped", "b")
	u.answers("GET", "queues/"+u.vhost+"/capped?columns=policy,operator_policy,effective_policy_definition", "", 200,
		`{"policy":null,"operator_policy":"cap","effective_policy_definition":{"max-length":1}}`)
	refused(t, c.tryDeclare("fifth"), amqp.PreconditionFailed)
	contains(t, "refusal", u.refusedAtOpen(), "user connection limit (1) is reached")
}

func TestPolicyChangesLoseNoMessageInFlight(t *testing.T) {
	t.Parallel()
	u := startBroker(t, "--loops", "3").management().tenant("")
	const route = `"dead-letter-exchange":"","dead-letter-routing-key":"dead",`
	u.setPolicy("p", "^busy$", route+`"max-length":1000000`)
	c := u.administrator()
	q, dead := c.declareAs("busy"), c.declareAs("dead")
	const rounds, perRound = 30, 200
	for i := range rounds {
		for range perRound {
			must(t, c.Publish("", q, false, false, amqp.Publishing{}))
		}
		u.setPolicy("p", "^busy$", route+[]string{`"max-length":7`, `"message-ttl":0`, `"max-length":3,"overflow":"reject-publish-dlx"`}[i%3])
	}
	u.setPolicy("p", "^busy$", route+`"max-length":0`)
	c.awaitReady(dead, rounds*perRound)
	c.awaitReady(q, 0)
}
