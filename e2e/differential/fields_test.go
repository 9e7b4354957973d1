package differential

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// leftOut are the fields that RabbitMQ has and Leveret has not, each with its
// _details and all that is inside it.
var leftOut = strings.Fields(`
	garbage_collection reductions memory user_who_performed_action
	consumer_capacity consumer_utilisation head_message_timestamp internal_owner storage_version
	messages_ram messages_ready_ram messages_unacknowledged_ram messages_paged_out messages_persistent
	message_bytes_ram message_bytes_paged_out message_bytes_persistent
	incoming outgoing deliveries publishes
	recv_cnt send_cnt send_pend ssl_hash ssl_key_exchange cached_segments pending_raft_commands
	contexts crypto_lib_version socket_opts disk_reads disk_writes
	auth_mechanisms cluster_links config_files log_files net_ticktime mem_calculation_strategy metrics_gc_queue_length
	ra_open_file_metrics context_switches gc_num gc_bytes_reclaimed proc_used sockets_total sockets_used
	io_read_count io_read_bytes io_read_avg_time io_write_count io_write_bytes io_write_avg_time
	io_sync_count io_sync_avg_time io_seek_count io_seek_avg_time io_reopen_count mnesia_ram_tx_count mnesia_disk_tx_count
	msg_store_read_count msg_store_write_count queue_index_read_count queue_index_write_count
	mem_used_details fd_used_details disk_free_details
`)

// unsteady fields are not compared. RabbitMQ has them only at times, or with
// another type in a list than for one object, or they are about its node.
var unsteady = strings.Fields(`
	idle_since global_prefetch_count ssl_protocol ssl_cipher peer_cert_subject peer_cert_issuer peer_cert_validity
	cluster_state applications enabled_plugins detailed
`)

// listed are the fields that Leveret's lists have, and RabbitMQ gives only for one
// object or only if they are set.
var listed = strings.Fields(`policy operator_policy owner_pid_details`)

// runSpecific fields have the same type on both, and any value.
var runSpecific = strings.Fields(`node rate`)

// fields are the leaves of a JSON value, by their dotted names.
type fields map[string]any

func (f fields) add(name string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			f.add(name+"."+key, inner)
		}
		if len(v) > 0 {
			return
		}
	case []any:
		for i, inner := range v {
			f.add(fmt.Sprintf("%s.%d", name, i), inner)
		}
		if len(v) > 0 {
			return
		}
	}
	f[name] = value
}

// kindOf keeps integers apart, since typed clients do.
func kindOf(value any) string {
	if number, ok := value.(json.Number); ok && !strings.ContainsAny(string(number), ".e") {
		return "integer"
	}
	return fmt.Sprintf("%T", value)
}

func under(name string, list []string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == ' ' }), func(part string) bool {
		return slices.Contains(list, part) || slices.Contains(list, strings.TrimSuffix(part, "_details"))
	})
}

// inLaterItem reports whether a field is in an item of an array, other than the first.
func inLaterItem(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return part != "" && part[0] >= '1' && part[0] <= '9' })
}

// differ compares RabbitMQ's answer with Leveret's. Loose names the last parts of
// fields that may have any value of the same type. With *, that is all in the body,
// and arrays may have any length.
func differ(want, got fields, loose []string) (differences []string) {
	allLoose := slices.Contains(loose, "*")
	skip := func(name string) bool { return under(name, unsteady) || allLoose && inLaterItem(name) }
	for name, w := range want {
		g, present := got[name]
		last := name[strings.LastIndexAny(name, ". ")+1:]
		anyValue := slices.Contains(loose, last) || slices.Contains(runSpecific, last) || allLoose && name != "HTTP status"
		switch {
		case skip(name), !present && under(name, leftOut):
		case !present:
			differences = append(differences, fmt.Sprintf("%s is missing: RabbitMQ has %v", name, w))
		case kindOf(w) != kindOf(g), !anyValue && fmt.Sprint(w) != fmt.Sprint(g):
			differences = append(differences, fmt.Sprintf("%s is %#v: RabbitMQ has %#v", name, g, w))
		}
	}
	for name, g := range got {
		if _, present := want[name]; !present && !skip(name) && !under(name, listed) {
			differences = append(differences, fmt.Sprintf("%s is %v: RabbitMQ has none", name, g))
		}
	}
	slices.Sort(differences)
	return differences
}
