package broker

import (
	"archive/tar"
	"errors"
	"io"
	"os"

	"github.com/leveretmq/leveret/segment"
)

// A Backup is what a crash would have left of the broker at one moment. The broker
// goes on, but keeps the files of that moment until Close.
type Backup struct {
	messages *segment.Snapshot
	meta     *os.File // has no name
}

// Backup takes a backup, of which there may be one at a time. It waits for the disk.
func (b *Broker) Backup() (*Backup, error) {
	backup, path := new(Backup), b.store.ScratchPath(generateName("backup-"))
	defer os.Remove(path)
	err := b.meta.Copy(path, func() (err error) {
		backup.messages, err = b.store.Snapshot()
		return err
	})
	if errors.Is(err, segment.ErrSnapshotOpen) {
		return nil, errorf(ResourceExhausted, "%v", err)
	} else if err != nil {
		return nil, err
	}
	if backup.meta, err = os.Open(path); err != nil {
		backup.messages.Close()
		return nil, err
	}
	return backup, nil
}

// Archive writes a data directory as a tar archive. Its last file is meta.db, so no
// broker starts from a part of it.
func (b *Backup) Archive(w io.Writer) error {
	archive := tar.NewWriter(w)
	if err := b.messages.Archive(archive); err != nil {
		return err
	}
	info, err := b.meta.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: metaFile, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	if _, err := io.Copy(archive, b.meta); err != nil {
		return err
	}
	return archive.Close()
}

// Close must come before the broker's.
func (b *Backup) Close() {
	b.messages.Close()
	_ = b.meta.Close() // it was only read
}
