package admin

import (
	"context"
	"net/http"
	"time"
)

var backupRoutes = []route{{path: "backup", who: administrator, methods: methods{"POST": postBackup}}}

// postBackup answers with a copy of the data directory, as a tar archive.
func postBackup(r *request) (reply, error) {
	return reply{body: http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
		// It holds the broker for as long as it streams.
		if _, err := r.server.withBroker(r, func() (reply, error) { return reply{}, r.streamBackup(w) }); err != nil {
			explain(err).write(w, hr)
		}
	})}, nil
}

// streamBackup returns an error only if it has written nothing.
func (r *request) streamBackup(w http.ResponseWriter) error {
	backup, err := r.broker.Backup()
	if err != nil {
		return err
	}
	defer backup.Close()
	attached := r.attachment.ctx // r.ctx would end a long backup
	out := patientWriter{attached, w, http.NewResponseController(w)}
	defer context.AfterFunc(attached, func() { _ = out.control.SetWriteDeadline(time.Now()) })()
	w.Header().Set("Content-Type", "application/x-tar")
	if err := backup.Archive(out); err != nil {
		r.server.logger.Warn("a backup was cut short", "by", r.caller.Name(), "error", err)
		panic(http.ErrAbortHandler) // so that the client does not take it for whole
	}
	return nil
}

// A patientWriter gives each write its own timeout, until a context ends.
type patientWriter struct {
	ctx     context.Context
	w       http.ResponseWriter
	control *http.ResponseController
}

func (p patientWriter) Write(data []byte) (int, error) {
	if err := p.control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	} else if err := context.Cause(p.ctx); err != nil {
		return 0, err
	}
	return p.w.Write(data)
}
