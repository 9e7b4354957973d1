package admin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

const maxPublishBytes = 16 << 20

var publishRoutes = []route{
	{path: "exchanges/{vhost}/{exchange}/publish", who: member, methods: methods{"POST": publish}, maxBody: maxPublishBytes, routine: true},
}

func (r *request) readPublishing() (m broker.Publishing, err error) {
	var body struct {
		Key        string         `json:"routing_key"`
		Properties propertiesJSON `json:"properties"`
		Payload    string         `json:"payload"`
		Encoding   string         `json:"payload_encoding"`
	}
	if err := r.decodeWith(&body, "routing_key", "properties", "payload", "payload_encoding"); err != nil {
		return m, err
	}
	switch body.Encoding {
	case "string":
		m.Body = []byte(body.Payload)
	case "base64":
		if m.Body, err = base64.StdEncoding.DecodeString(body.Payload); err != nil {
			return m, badRequest("payload is not base64")
		}
	default:
		return m, badRequest("payload_encoding must be string or base64")
	}
	m.Exchange, m.RoutingKey, m.Mandatory = []byte(exchangeName(r.exchange)), []byte(body.Key), true
	m.Properties, err = body.Properties.encode()
	return m, cmp.Or(err, checkShort("routing_key", body.Key))
}

func publish(r *request) (reply, error) {
	if _, err := r.findExchange(); err != nil {
		return reply{}, missing("exchange_not_found")
	}
	m, err := r.readPublishing()
	if err != nil {
		return reply{}, err
	}
	var routed bool
	err = r.visit(func(v *broker.Visit) (err error) {
		routed, err = v.Publish(m)
		code, closes := channelCodes[kindOf(err)]
		if errors.Is(err, broker.ErrQueueFull) {
			return badRequest("rejected Unable to publish message. Check queue limits.")
		} else if closes {
			return badRequest(fmt.Sprintf("%d %s - %s", uint16(code), code, err))
		}
		return err
	})
	return found(dict{"routed": routed}), tersely(err)
}

// channelCodes are those that RabbitMQ quotes when its own channel is closed.
var channelCodes = map[broker.Kind]codec.ReplyCode{broker.AccessRefused: codec.AccessRefused, broker.PreconditionFailed: codec.PreconditionFailed}
