package admin

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// maxPropertyBytes keeps a message's header within the largest frame that a consumer can ask for.
const maxPropertyBytes = 127 << 10

// propertiesJSON are a message's properties, each nil if it is absent.
type propertiesJSON struct {
	ContentType     *string `json:"content_type,omitempty"`
	ContentEncoding *string `json:"content_encoding,omitempty"`
	Headers         *table  `json:"headers,omitempty"`
	DeliveryMode    *uint8  `json:"delivery_mode,omitempty"`
	Priority        *uint8  `json:"priority,omitempty"`
	CorrelationID   *string `json:"correlation_id,omitempty"`
	ReplyTo         *string `json:"reply_to,omitempty"`
	Expiration      *string `json:"expiration,omitempty"`
	MessageID       *string `json:"message_id,omitempty"`
	Timestamp       *uint64 `json:"timestamp,omitempty"`
	Type            *string `json:"type,omitempty"`
	UserID          *string `json:"user_id,omitempty"`
	AppID           *string `json:"app_id,omitempty"`
	ClusterID       *string `json:"cluster_id,omitempty"`
}

type textProperty struct {
	name    string
	text    **string
	encoded *[]byte
}

// texts pairs the properties that are strings with their places in the other form.
func (p *propertiesJSON) texts(v *codec.PropertyValues) []textProperty {
	return []textProperty{
		{"content_type", &p.ContentType, &v.ContentType}, {"content_encoding", &p.ContentEncoding, &v.ContentEncoding},
		{"correlation_id", &p.CorrelationID, &v.CorrelationID}, {"reply_to", &p.ReplyTo, &v.ReplyTo},
		{"expiration", &p.Expiration, &v.Expiration}, {"message_id", &p.MessageID, &v.MessageID}, {"type", &p.Type, &v.Type},
		{"user_id", &p.UserID, &v.UserID}, {"app_id", &p.AppID, &v.AppID}, {"cluster_id", &p.ClusterID, &v.ClusterID},
	}
}

func checkShort(name, text string) error {
	if len(text) > codec.MaxShortString {
		return badRequest(fmt.Sprintf("%s is longer than %d bytes", name, codec.MaxShortString))
	}
	return nil
}

func (p *propertiesJSON) encode() ([]byte, error) {
	var v codec.PropertyValues
	for _, property := range p.texts(&v) {
		if text := *property.text; text != nil {
			if err := checkShort(property.name, *text); err != nil {
				return nil, err
			}
			*property.encoded = append([]byte{}, *text...)
		}
	}
	if p.Headers != nil {
		v.Headers = append(codec.Table{}, *p.Headers...)
	}
	if p.DeliveryMode != nil {
		v.DeliveryMode, v.ExplicitZeros = *p.DeliveryMode, v.ExplicitZeros|codec.FlagDeliveryMode
	}
	if p.Priority != nil {
		v.Priority, v.ExplicitZeros = *p.Priority, v.ExplicitZeros|codec.FlagPriority
	}
	if p.Timestamp != nil {
		v.Timestamp, v.ExplicitZeros = *p.Timestamp, v.ExplicitZeros|codec.FlagTimestamp
	}
	encoded := v.Append(nil)
	if len(encoded) > maxPropertyBytes {
		return nil, badRequest(fmt.Sprintf("the properties take more than %d bytes", maxPropertyBytes))
	}
	return encoded, nil
}

// propertiesForm gives an empty array for no properties, as RabbitMQ does.
func propertiesForm(encoded []byte) any {
	var decoded codec.Properties
	if decoded.Decode(encoded) != nil || decoded.Flags() == 0 {
		return []any{}
	}
	var p propertiesJSON
	v := decoded.Values()
	for _, property := range p.texts(&v) {
		if *property.encoded != nil {
			*property.text = new(textForm(*property.encoded))
		}
	}
	if v.Headers != nil {
		p.Headers = new(table(v.Headers))
	}
	if decoded.Has(codec.FlagDeliveryMode) {
		p.DeliveryMode = &v.DeliveryMode
	}
	if decoded.Has(codec.FlagPriority) {
		p.Priority = &v.Priority
	}
	if decoded.Has(codec.FlagTimestamp) {
		p.Timestamp = &v.Timestamp
	}
	return p
}

type messageJSON struct {
	Exchange    string `json:"exchange"`
	RoutingKey  string `json:"routing_key"`
	Redelivered bool   `json:"redelivered"`
	Remaining   int    `json:"message_count"`
	Properties  any    `json:"properties"`
	Payload     string `json:"payload"`
	Encoding    string `json:"payload_encoding"`
	Size        int    `json:"payload_bytes"`
}

// messageForm shows a message whose body, which may have been cut, had size bytes.
// That is in base64 if it is not UTF-8, or if asked.
func messageForm(m *broker.Message, size int, inBase64 bool) messageJSON {
	form := messageJSON{m.Exchange, m.RoutingKey, m.Redelivered, m.Remaining, propertiesForm(m.Properties), "", "string", size}
	if inBase64 || !utf8.Valid(m.Body) {
		form.Payload, form.Encoding = base64.StdEncoding.EncodeToString(m.Body), "base64"
	} else {
		form.Payload = string(m.Body)
	}
	return form
}
