package admin

import (
	"testing"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// The keys are those that RabbitMQ 4.2.5 gives.
func TestPropertiesKeyIsRabbitMQs(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"a":"b"}`: "KCO9yA", `{"a":""}`: "ZkKYww", `{"t":true,"f":false}`: "pkJguw", `{"f":1.5}`: "fF0G0A",
		`{"n":1}`: "hadFaw", `{"n":-5}`: "94f54w", `{"n":134217728}`: "5hvMAw", `{"n":-134217728}`: "GT7UVw",
		`{"n":-134217729}`: "RNC_3Q", `{"n":5000000000}`: "IesN1g", `{"n":-9223372036854775808}`: "E7TSWA",
		`{"l":[]}`: "IL_SLw", `{"l":[1,"a"]}`: "clevmw", `{"o":{}}`: "-ZimOg", `{"o":{"b":1,"a":"é"}}`: "NvBpng",
		`{"x-match":"all","format":"pdf","a-rather-long-name-of-a-header":"0123456789ab"}`: "kyoWjQ",
	} {
		var parsed table
		if err := parsed.UnmarshalJSON([]byte(arguments)); err != nil {
			t.Fatal(err)
		}
		if got := propertiesKey(broker.BindingSpec{Key: "k", Arguments: codec.Table(parsed)}); got != "k~"+want {
			t.Errorf("%s: got %s, want k~%s", arguments, got, want)
		}
	}
}
