package password

import (
	"encoding/base64"
	"strings"
	"testing"
)

// These were made by Python's hashlib, of the password "test12".
var foreignHashes = []string{
	"sha256:kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
	"sha512:kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
	"md5:kI3GChNpte2FApYFXScl+0dIluk=",
	"pbkdf2_sha256:AAAD6JCNxgqQjcYKkI3GCpCNxgpLkOhjjxNQUWLpdxjtnzeGL+tImEq4xgyKrqyetyekgA==",
}

func mustParse(t *testing.T, text string) *Hash {
	t.Helper()
	h, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestHashesMadeElsewhereMatchOnlyTheirPassword(t *testing.T) {
	for _, text := range foreignHashes {
		h := mustParse(t, text)
		if !h.matches([]byte("test12")) || h.matches([]byte("test13")) || h.Text() != text {
			t.Errorf("%s is misread", text)
		}
	}
}

func TestNewHashIsSlowAndSalted(t *testing.T) {
	a, b := mustParse(t, New([]byte("p")).Text()), New([]byte("p"))
	if a.iterations < 600_000 || a.Text() == b.Text() || !a.matches([]byte("p")) {
		t.Errorf("got %s and %s", a.Text(), b.Text())
	}
}

func TestNothingMatchesWithoutAPassword(t *testing.T) {
	for _, h := range []*Hash{mustParse(t, ""), NewFast(nil)} {
		if h.matches(nil) || h.matches([]byte("p")) {
			t.Errorf("%q matches", h.Text())
		}
	}
}

func TestMalformedHashIsRefusedWithoutQuotingIt(t *testing.T) {
	slow := func(count string) string {
		return SlowAlgorithm + ":" + base64.StdEncoding.EncodeToString([]byte(count+strings.Repeat("x", 48)))
	}
	for _, text := range []string{"sha256:!!!!", "sha256:AAAA", "bcrypt:AAAA", slow("\x00\x00\x00\x00"), slow("\x7f\x00\x00\x00")} {
		_, secret, _ := strings.Cut(text, ":")
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
