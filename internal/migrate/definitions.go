package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
)

// exportAttempts outlasts a short-lived object that RabbitMQ fails to export.
const exportAttempts = 5

// definitions holds the lists of an export, by name.
type definitions map[string][]management.Object

// drop removes from every list the objects that match.
func (d definitions) drop(match func(list string, o management.Object) bool) {
	for list, objects := range d {
		d[list] = slices.DeleteFunc(objects, func(o management.Object) bool { return match(list, o) })
	}
}

// dropExchanges removes the exchanges whose id matches, and their bindings.
func (d definitions) dropExchanges(match func(exchangeID) bool) {
	d.drop(func(list string, o management.Object) bool {
		is := func(field string) bool { return match(exchangeID{o.Text("vhost"), o.Text(field)}) }
		return list == "exchanges" && is("name") ||
			list == "bindings" && (is("source") || o.Text("destination_type") == "exchange" && is("destination"))
	})
}

func (m *migration) copyDefinitions(ctx context.Context) error {
	m.Progress.setStep("copying definitions")
	d, body, err := m.export(ctx)
	if err != nil {
		return fmt.Errorf("export the source's definitions: %w", err)
	}
	if err := m.keepVHosts(d); err != nil {
		return err
	}
	d.dropExchanges(func(id exchangeID) bool { return strings.HasPrefix(id.name, scratchPrefix) })
	m.keepIdentity(d)
	if !m.target.overview.IsLeveret() {
		if err := m.fitRabbitMQ(ctx, d); err != nil {
			return err
		}
	}
	for list, objects := range d {
		body[list] = objects
	}
	if err := m.importDefinitions(ctx, body); err != nil {
		return fmt.Errorf("import the definitions at the target: %w", err)
	}
	m.report.Imported = true
	if m.DryRun || !m.Messages {
		return nil
	}
	return m.admitUser(ctx, d["vhosts"])
}

// export returns the source's definitions, and apart from them its other fields,
// such as the version that says how to read them.
func (m *migration) export(ctx context.Context) (definitions, map[string]any, error) {
	var fields map[string]json.RawMessage
	err := m.source.API.Get(ctx, "definitions", &fields)
	for attempt := 1; management.Status(err) == http.StatusInternalServerError && attempt < exportAttempts; attempt++ {
		if err = sleep(ctx, pollPause); err == nil {
			err = m.source.API.Get(ctx, "definitions", &fields)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	d, others := definitions{}, map[string]any{}
	for name, text := range fields {
		var objects []management.Object
		if json.Unmarshal(text, &objects) == nil && objects != nil {
			d[name] = objects
		} else {
			others[name] = text
		}
	}
	return d, others, nil
}

// keepVHosts drops all that is outside the virtual hosts that migrate.
func (m *migration) keepVHosts(d definitions) error {
	if len(m.VHosts) == 0 {
		return nil
	}
	for _, name := range m.VHosts {
		if !slices.ContainsFunc(d["vhosts"], func(o management.Object) bool { return o.Text("name") == name }) {
			return &management.Refusal{Status: http.StatusNotFound, Reason: fmt.Sprintf("the source has no virtual host %q", name)}
		}
	}
	users := map[string]bool{}
	for _, p := range slices.Concat(d["permissions"], d["topic_permissions"]) {
		if m.migrates(p.Text("vhost")) {
			users[p.Text("user")] = true
		}
	}
	d.drop(func(list string, o management.Object) bool {
		switch list {
		case "users":
			return !users[o.Text("name")]
		case "vhosts":
			return !m.migrates(o.Text("name"))
		}
		return !m.migrates(o.Text("vhost"))
	})
	return nil
}

// keepIdentity drops what would rename the target, or lock the migration out of it.
func (m *migration) keepIdentity(d definitions) {
	d.drop(func(list string, o management.Object) bool {
		name := o.Text("name")
		if list == "users" && name == m.To.API.User {
			m.report.notef("user %q keeps the password and tags that it has at the target, since the migration logs in with it", name)
			return true
		}
		return list == "global_parameters" && slices.Contains([]string{"internal_cluster_id", "cluster_name", "cluster_tags"}, name)
	})
}

func (m *migration) importDefinitions(ctx context.Context, body any) error {
	switch {
	case m.target.overview.IsLeveret():
		report, err := m.target.API.ImportReporting(ctx, body, true, m.DryRun)
		m.report.Changes = report.Changes
		m.report.Notes = append(m.report.Notes, report.Ignored...)
		m.report.Left = append(m.report.Left, report.Skipped...)
		return err
	case m.DryRun:
		m.report.notef("RabbitMQ has no dry run of an import, so it has not checked the definitions")
		return nil
	}
	return m.target.API.Import(ctx, body)
}

// admitUser lets the migration into the target's virtual hosts, as a broker does
// for whoever creates one.
func (m *migration) admitUser(ctx context.Context, vhosts []management.Object) error {
	api := m.target.API
	for _, vhost := range vhosts {
		path := management.Path("permissions", vhost.Text("name"), api.User)
		err := api.Get(ctx, path, nil)
		if management.Status(err) == http.StatusNotFound {
			err = api.Put(ctx, path, management.Object{"configure": ".*", "write": ".*", "read": ".*"})
			m.report.notef("user %q was given all permissions in virtual host %q at the target", api.User, vhost.Text("name"))
		}
		if err != nil {
			return fmt.Errorf("set permissions at the target: %w", err)
		}
	}
	return nil
}
