package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"

	"github.com/leveretmq/leveret/broker"
)

var definitionRoutes = []route{
	{path: "definitions", who: administrator, methods: definitionMethods, maxBody: maxDefinitionsBytes, routine: true},
	{path: "definitions/{vhost}", who: administrator, methods: definitionMethods, maxBody: maxDefinitionsBytes, routine: true},
}

var definitionMethods = methods{"GET": exportDefinitions, "POST": importDefinitions}

func exportDefinitions(r *request) (reply, error) {
	if err := r.beginBulk(); err != nil {
		return reply{}, err
	}
	d, err := r.broker.Export(r.vhost)
	if err != nil {
		return reply{}, err
	}
	if name := r.query.Get("download"); name != "" {
		r.header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	text, err := writeDefinitions(d, r.vhost)
	return found(json.RawMessage(text)), err
}

type reportJSON struct {
	Created map[string]int `json:"created"`
	Updated map[string]int `json:"updated"`
	Ignored []string       `json:"ignored"`
	Skipped []string       `json:"skipped"`
}

type importRefusalJSON struct {
	*refusal
	Unsupported []string `json:"unsupported"`
}

func refuseImport(err error, unsupported []string) reply {
	return reply{http.StatusBadRequest, importRefusalJSON{badRequest(err.Error()), append([]string{}, unsupported...)}}
}

func importDefinitions(r *request) (reply, error) {
	options, wantsReport := broker.ImportOptions{Creator: r.caller.Name()}, false
	for name, into := range map[string]*bool{"skip_unsupported": &options.SkipUnsupported, "dry_run": &options.DryRun, "report": &wantsReport} {
		var err error
		if *into, err = strconv.ParseBool(r.query.Get(name)); err != nil && r.query.Has(name) {
			return reply{}, badRequest(name + " must be true or false")
		}
	}
	if r.checkVHost() != nil {
		return reply{}, errNoVHost
	}
	file, err := r.uploaded()
	if err != nil {
		return refuseImport(err, nil), nil
	}
	d, err := ReadDefinitions(file, r.vhost)
	if err != nil {
		return refuseImport(err, nil), nil
	}
	report, err := r.broker.Import(r.ctx, d, options)
	if refused, ok := errors.AsType[*broker.ImportRefusal](err); ok {
		return refuseImport(err, refused.Unsupported), nil
	} else if err != nil {
		return reply{}, err
	}
	if !options.DryRun {
		report.Log(r.server.logger.With("by", r.caller.Name()))
		if !wantsReport {
			return noContent, nil
		}
	}
	return found(reportJSON{report.Created, report.Updated, append([]string{}, report.Ignored...), append([]string{}, report.Skipped...)}), nil
}

// uploaded returns the body or, if that is a form, its part named "file".
func (r *request) uploaded() (io.Reader, error) {
	body := bytes.NewReader(r.body)
	mediaType, parameters, _ := mime.ParseMediaType(r.http.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		return body, nil
	}
	for form := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			return nil, errors.New(`the form has no part named "file" that can be read`)
		} else if part.FormName() == "file" {
			return part, nil
		}
	}
}
