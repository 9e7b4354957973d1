package loadgen_test

import (
	"net"
	"testing"

	"github.com/leveretmq/leveret/loadgen"
	wire "github.com/leveretmq/leveret/loadgen/relay"
)

func TestTheRelayCarriesWhatItDoesNotRefuse(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- wire.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	url := "relay://" + listener.Addr().String()

	for _, name := range []string{"small", "kib", "large", "latency"} {
		for _, publishers := range []int{1, 5} {
			w := brief(t, name, 100)
			w.Publishers, w.Headers = publishers, publishers-1
			if r := mustRun(t, url, w); r.Verified != 100 || r.Workload != w || r.Latency.Max == 0 {
				t.Errorf("got %+v", r)
			}
		}
	}
	for name, feature := range map[string]string{
		"topic": "topic routing", "durable": "confirms", "acked": "acks", "tx": "tx", "delayed": "delay", "user-id": "user-id",
	} {
		_, err := loadgen.Run(t.Context(), url, brief(t, name, 1), loadgen.Options{})
		wantError(t, err, "^the relay only copies bytes: it has no "+feature+"$")
	}
}

func TestABrokerIsNoRelay(t *testing.T) {
	if _, err := loadgen.Run(t.Context(), "relay://"+startBroker(t), brief(t, "small", 1), loadgen.Options{}); err == nil {
		t.Error("the run passed")
	}
}
