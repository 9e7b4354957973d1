package admin

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// One get takes at most this many messages, and no more once it has these bytes.
const (
	maxGotMessages = 10_000
	maxGotBytes    = 32 << 20
)

var getRoutes = []route{{path: "queues/{vhost}/{queue}/get", who: member, methods: methods{"POST": getMessages}, routine: true}}

// ackModes say what becomes of the messages that are got.
var ackModes = map[string]broker.Outcome{
	"ack_requeue_false": broker.Ack, "ack_requeue_true": broker.Requeue,
	"reject_requeue_false": broker.Reject, "reject_requeue_true": broker.Requeue,
}

type getOrder struct {
	outcome         broker.Outcome
	count, truncate int64
	inBase64        bool
}

func (r *request) readGetOrder() (getOrder, error) {
	var body struct {
		AckMode  string      `json:"ackmode"`
		Count    json.Number `json:"count"`
		Truncate json.Number `json:"truncate"`
		Encoding string      `json:"encoding"`
	}
	if err := r.decodeWith(&body, "ackmode", "count", "encoding"); err != nil {
		return getOrder{}, err
	}
	outcome, known := ackModes[body.AckMode]
	count, countErr := body.Count.Int64()
	truncate, truncateErr := cmp.Or(body.Truncate, json.Number(fmt.Sprint(broker.MaxBodyBytes))).Int64()
	switch {
	case !known:
		return getOrder{}, badRequest(fmt.Sprintf("Invalid ackmode value: %.64s. Valid values are: "+
			"ack_requeue_true, ack_requeue_false, reject_requeue_true, reject_requeue_false", body.AckMode))
	case body.Encoding != "auto" && body.Encoding != "base64":
		return getOrder{}, badRequest("Unsupported encoding. Please use auto or base64.")
	case countErr != nil || truncateErr != nil || count < 0 || truncate < 0:
		return getOrder{}, badRequest("count and truncate must be whole numbers, and not negative")
	}
	return getOrder{outcome, min(count, maxGotMessages), truncate, body.Encoding == "base64"}, nil
}

func getMessages(r *request) (reply, error) {
	name := r.names["queue"]
	if _, err := r.broker.InspectQueue(r.vhost, name); err != nil {
		return reply{}, missing("queue_not_found")
	}
	order, err := r.readGetOrder()
	if err != nil {
		return reply{}, err
	}
	if err := r.beginBulk(); err != nil {
		return reply{}, err
	}
	list := []messageJSON{}
	err = r.visit(func(v *broker.Visit) error {
		for bytes := 0; int64(len(list)) < order.count && bytes < maxGotBytes; {
			m, err := v.Get(name, order.outcome == broker.Ack)
			if m == nil && len(list) == 0 {
				if kindOf(err) == broker.AccessRefused {
					return notAuthorised(fmt.Sprintf("%s - %s", codec.AccessRefused, err))
				}
				return err
			} else if m == nil {
				break // those that have been taken must be shown, whatever has happened since
			}
			size := len(m.Body)
			m.Body = m.Body[:min(int64(size), order.truncate)]
			list, bytes = append(list, messageForm(m, size, order.inBase64)), bytes+len(m.Properties)+len(m.Body)
		}
		if order.outcome == broker.Ack {
			return nil
		}
		return v.Do(func(_ *broker.Session, ch *broker.Channel) (broker.Wait, error) {
			return nil, ch.Settle(0, true, order.outcome)
		})
	})
	return found(list), tersely(err)
}
