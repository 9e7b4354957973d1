package broker

import "github.com/leveretmq/leveret/codec"

// These have a meaning in RabbitMQ that the broker does not provide, so it
// refuses them. Any other argument is ignored, as it is there.
var (
	unsupportedQueueArguments = []string{
		"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-overflow",
		"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-max-priority",
		"x-single-active-consumer", "x-delivery-limit", "x-consumer-timeout",
		"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes",
	}
	unsupportedExchangeArguments = []string{"alternate-exchange"}
	unsupportedConsumerArguments = []string{"x-priority", "x-consumer-timeout", "x-stream-offset"}

	unsupportedExchangeTypes = []string{"headers", "x-consistent-hash", "x-delayed-message"}
	unsupportedExchanges     = []string{"amq.headers", "amq.match", "amq.rabbitmq.trace"}
)

const directReplyTo = "amq.rabbitmq.reply-to"

var errDirectReplyTo = unsupported("direct reply-to (%s)", directReplyTo)

func refuseArguments(object string, arguments codec.Table, names []string) error {
	for _, name := range names {
		if _, ok := arguments.Get(name); ok {
			return unsupported("%s argument '%s'", object, name)
		}
	}
	return nil
}

func checkQueueArguments(queue objectName, arguments codec.Table) error {
	if value, ok := arguments.Get("x-queue-type"); ok {
		switch typ, _ := value.Bytes(); string(typ) {
		case "classic":
		case "quorum", "stream":
			return unsupported("x-queue-type '%s'", typ)
		default:
			return errorf(PreconditionFailed, `invalid arg 'x-queue-type' for %s: "unsupported queue type '%s'"`, queue, typ)
		}
	}
	return refuseArguments("queue", arguments, unsupportedQueueArguments)
}

// checkProperties refuses a message that its publisher may not send, or that
// asks for something that the broker does not do.
func (s *Session) checkProperties(p *codec.Properties) error {
	if !p.Has(codec.FlagUserID | codec.FlagExpiration | codec.FlagReplyTo | codec.FlagHeaders) {
		return nil
	}
	switch {
	case p.Has(codec.FlagUserID) && string(p.UserID()) != s.user.name:
		return errorf(PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", p.UserID(), s.user.name)
	case p.Has(codec.FlagExpiration):
		return unsupported("the 'expiration' property")
	case string(p.ReplyTo()) == directReplyTo:
		return errDirectReplyTo
	}
	for name := range p.Headers().All() {
		if string(name) == "CC" || string(name) == "BCC" {
			return unsupported("routing by the '%s' header", string(name))
		}
	}
	return nil
}
