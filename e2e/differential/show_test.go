package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// show describes a field value with its type. It hides the time in a timestamp.
func show(value any) string {
	var parts []string
	switch v := value.(type) {
	case amqp.Table:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+":"+show(v[name]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, show(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case time.Time:
		return "time"
	case string:
		return fmt.Sprintf("%q", v)
	case nil:
		return "void"
	}
	return fmt.Sprintf("%T(%v)", value, value)
}

func showMessage(m amqp.Publishing) string {
	text := fmt.Sprintf("%q", m.Body)
	if m.Headers != nil {
		text += " " + show(m.Headers)
	}
	for _, p := range []struct {
		name  string
		value any
	}{
		{"content-type", m.ContentType}, {"content-encoding", m.ContentEncoding}, {"mode", m.DeliveryMode},
		{"priority", m.Priority}, {"correlation-id", m.CorrelationId}, {"reply-to", m.ReplyTo},
		{"expiration", m.Expiration}, {"message-id", m.MessageId}, {"type", m.Type},
		{"user-id", m.UserId}, {"app-id", m.AppId},
	} {
		if p.value != "" && p.value != uint8(0) {
			text += fmt.Sprintf(" %s=%v", p.name, p.value)
		}
	}
	if !m.Timestamp.IsZero() {
		text += fmt.Sprint(" timestamp=", m.Timestamp.Unix())
	}
	return text
}

func showDelivery(d amqp.Delivery) string {
	return fmt.Sprintf("tag=%d redelivered=%t left=%d from %q key %q %s",
		d.DeliveryTag, d.Redelivered, d.MessageCount, d.Exchange, d.RoutingKey, showMessage(amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
			DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
			Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		}))
}

func showReturn(r amqp.Return) string {
	return fmt.Sprintf("returned %d %s from %q key %q %s",
		r.ReplyCode, r.ReplyText, r.Exchange, r.RoutingKey, showMessage(amqp.Publishing{
			Headers: r.Headers, ContentType: r.ContentType, ContentEncoding: r.ContentEncoding,
			DeliveryMode: r.DeliveryMode, Priority: r.Priority, CorrelationId: r.CorrelationId,
			ReplyTo: r.ReplyTo, Expiration: r.Expiration, MessageId: r.MessageId, Timestamp: r.Timestamp,
			Type: r.Type, UserId: r.UserId, AppId: r.AppId, Body: r.Body,
		}))
}
