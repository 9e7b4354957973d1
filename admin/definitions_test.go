package admin

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const editedFile = `{
  "users": [{"name": "zoë", "password": "hunter2", "tags": "a, b"}],
  "queues": [
    {"name": "größe", "vhost": "/", "durable": true, "arguments": {"x-max-length": 5}}
  ]
}`

func TestDefinitionsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	want, err := ReadDefinitions(strings.NewReader(editedFile), "")
	must(t, err)
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(editedFile)
	must(t, err)
	big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(editedFile)
	must(t, err)
	replace := func(old, with string) string { return strings.ReplaceAll(editedFile, old, with) }
	for _, file := range []string{
		"\uFEFF" + editedFile, little, big, replace("\n", "\r\n"), replace(`"a, b"`, `["a", "b"]`), replace("true", `"true"`),
		replace(`"durable": true,`, ""), replace(`{"x-max-length": 5}`, `[["x-max-length", 5]]`), replace("5}", `5, "x-queue-type": "undefined"}`),
	} {
		if got, err := ReadDefinitions(strings.NewReader(file), ""); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", file, got, err)
		}
	}
}

func TestAMistakeInDefinitionsGetsItsLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{"5}}", "5}},", "line 4.*no comma after the last item"},
		{"5}", "5,\n}", "line 4.*no comma after the last item"},
		{`  "queues"`, "// mine\n\"queues\"", "line 3.*no comments"},
		{`"größe"`, "“größe”", "line 4, column 14: “ is not JSON's quote"},
		{`"vhost": "/"`, `"vhost": "/", "vhost": "x"`, `line 4.*"vhost" is there twice`},
		{`5}`, `5, "x-max-length": 6}`, `line 4.*"x-max-length" is there twice`},
		{"öß", "\xf6\xdf", "line 4.*not UTF-8"},
		{"{\n", "{\x00\n\x00", "line 1.*not UTF-8"},
		{"hunter2", `hunter\2`, "line 2.*backslash"},
		{"]\n}", "]\n", "line 6.*ends too soon"},
		{"true", `"yes"`, `line 4.*queues\[0\].durable must be true or false`},
		{`"hunter2"`, "22222", `line 2.*users\[0\].password must be a string`},
		{`"a, b"`, "1", `line 2.*users\[0\].tags must be a list of strings`},
		{`{"x-max-length": 5}`, `"none"`, `line 4.*queues\[0\].arguments: .* must be JSON objects`},
		{`"name": "größe",`, "", `line 4, column 5: queues\[0\] has no "name"`},
		{`"vhost": "/",`, "", `line 4.*has no "vhost"`},
		{`"queues": [`, `"parameters": [{"component": "vhost-limits", "vhost": "/", "value": {"max-queues": "5"}}], "queues": [`, "line 3.*max-queues must be a whole number"},
		{editedFile, "[1]", "line 1.*must be an object"},
		{editedFile, `{"listen": 1}`, "not definitions"},
		{editedFile, " ", "empty"},
		{editedFile, strings.Repeat("{}", maxDefinitionsObjects+1), "over 2000000 objects"},
	} {
		_, err := ReadDefinitions(strings.NewReader(strings.Replace(editedFile, c.old, c.with, 1)), "")
		if text := fmt.Sprint(err); !regexp.MustCompile(c.want).MatchString(text) || strings.Contains(text, "hunter") || strings.Contains(text, "22222") {
			t.Errorf("%.40q: got %v, want %s", c.with, err, c.want)
		}
	}
}

func FuzzReadDefinitions(f *testing.F) {
	f.Add(editedFile)
	f.Add(`{"vhosts":[{"name":"v","limits":[["max-queues",1]]}],"parameters":[{"component":"operator_policy","value":[["pattern",""]]}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		d, err := ReadDefinitions(strings.NewReader(file), "")
		if err != nil {
			return
		}
		for _, q := range d.Queues {
			must(t, q.Arguments.Validate())
		}
	})
}

func TestDefinitionsCanBeUploadedAsAForm(t *testing.T) {
	s := attachedSite(t)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(t, form.WriteField("redirect", "#/"))
	must(t, form.WriteField("file", `{"queues":[{"name":"q","durabel":false}]}`))
	must(t, form.Close())
	s.answers("POST /api/definitions/%2F?report=true", body.String(), 200,
		`{"created":{"queues":1},"updated":{},"ignored":["the key \"durabel\" in queues is unknown"]`, "Content-Type: "+form.FormDataContentType())
	s.answers("POST /api/definitions", "", 400, "no part named", "Content-Type: "+form.FormDataContentType())
	s.answers("POST /api/definitions?dry_run=yes", "{}", 400, "dry_run must be true or false")
	s.answers("POST /api/definitions/missing", "{}", 404, "vhost_not_found")
}

func TestImportNamesWhatItCannotHonourAndWhatNeedsThat(t *testing.T) {
	s := attachedSite(t)
	s.answers("POST /api/definitions/%2F", `{"queues":[{"name":"q"}],"exchanges":[{"name":"x","type":"topic"}]}`, 204, "")
	s.answers("PUT /api/vhost-limits/%2F/max-queues", `{"value":2}`, 204, "")
	const all = `"vhost":"/","configure":"","write":"","read":""`
	for _, c := range []struct{ lists, want string }{
		{`"queues":[{"name":"q","vhost":"/","durable":false}]`, "inequivalent arg 'durable'"},
		{`"queues":[{"name":"n","vhost":"/"},{"name":"n","vhost":"/","auto_delete":true}]`, "inequivalent arg 'auto_delete'"},
		{`"queues":[{"name":"a","vhost":"/"},{"name":"b","vhost":"/"}]`, "queue limit in vhost '/' (2)"},
		{`"queues":[{"name":"a","vhost":"/","arguments":{"x-max-length":"5"}}]`, "invalid arg 'x-max-length'"},
		{`"queues":[{"name":"a","vhost":"missing"}]`, "it needs vhost 'missing', which is not defined"},
		{`"exchanges":[{"name":"x","vhost":"/","type":"fanout"}],
		  "bindings":[{"source":"x","vhost":"/","destination":"q","destination_type":"queue"}]`, "it needs exchange 'x' in vhost '/', which cannot"},
		{`"bindings":[{"source":"amq.match","vhost":"/","destination":"q","destination_type":"queue","arguments":{"x-match":"some"}}]`, "x-match"},
		{`"users":[{"name":"u","password_hash":"AAAA","hashing_algorithm":"bcrypt"}]`, `user 'u': hashing algorithm \"bcrypt\" is not supported`},
		{`"users":[{"name":"u","password_hash":"AAAA"}],"permissions":[{"user":"u",` + all + `}]`, "it needs user 'u', which cannot"},
		{`"users":[{"name":"u"}],"permissions":[{"user":"u",` + all + `}],
		  "topic_permissions":[{"user":"u","vhost":"/","exchange":"x","write":"(?!a)","read":""}]`, "it needs a topic permission of user 'u'"},
		{`"vhosts":[{"name":"v","default_queue_type":"stream"}]`, "the default queue type of vhost 'v'"},
		{`"vhosts":[{"name":"v","metadata":{"protected_from_deletion":true}}]`, "the protection of vhost 'v'"},
		{`"policies":[{"name":"p","vhost":"/","pattern":"","definition":{"max-age":"1D"}}]`, "streams, and so the policy key 'max-age'"},
		{`"global_parameters":[{"name":"mqtt_port_to_vhost_mapping","value":{}}]`, "global parameter 'mqtt_port_to_vhost_mapping'"},
	} {
		before, err := s.core.Export("")
		must(t, err)
		s.answers("POST /api/definitions", "{"+c.lists+"}", 400, c.want)
		if after, _ := s.core.Export(""); !reflect.DeepEqual(after, before) {
			t.Errorf("%s: a refused import changed the broker", c.lists)
		}
	}
}
