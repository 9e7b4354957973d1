package leveret

import (
	"math"
	"strings"
	"testing"
)

func TestTemporaryConfigIsLocalAndWithinBounds(t *testing.T) {
	c, err := Config{Temporary: true}.resolve()
	must(t, err)
	if c.Listen != anyPort || c.HTTPListen != "" || c.TLS.Listen != "" || c.TLS.LoginFrom != DistinguishedName ||
		c.Loops != 1 || c.MemoryBudget > maxDefaultMemoryBudget || c.Logger == nil {
		t.Errorf("got %+v", c)
	}
}

func TestATemporaryBrokerMustBeAskedFor(t *testing.T) {
	if _, err := Start(t.Context(), Config{}); err == nil || !strings.Contains(err.Error(), "set DataDir, or Temporary") {
		t.Errorf("got %v", err)
	}
	must(t, Config{Temporary: true}.Validate())
}

func TestBadSettingIsNamed(t *testing.T) {
	for want, c := range map[string]Config{
		"number of loops":              {Loops: MaxLoops + 1},
		"a temporary broker cannot":    {DataDir: "data"},
		"memory budget":                {MemoryBudget: 1},
		"journal limit":                {JournalLimit: -1},
		"minimum of records":           {GCMinRecords: -1},
		"dead ratio":                   {GCDeadRatio: math.NaN()},
		`virtual host ""`:              {VHosts: []string{"a", ""}},
		"listener is off":              {Listen: Off},
		"both a name and a password":   {FirstPassword: "p"},
		`first user "\xff"`:            {FirstUser: "\xff", FirstPassword: "p"},
		"no address":                   {TLS: TLSConfig{CertFile: "c"}},
		"a certificate file and a key": {TLS: TLSConfig{Listen: ":0", CertFile: "c"}},
		"needs a client CA":            {TLS: TLSConfig{RequireClientCert: true}},
		`"cn" is not`:                  {TLS: TLSConfig{LoginFrom: "cn"}},
	} {
		c.Temporary = true
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
