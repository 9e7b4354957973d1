package cli

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Backup fetches a copy of a running Leveret's data directory.
type Backup struct {
	connection
	Dir string `arg:"" help:"Where the copy goes: a new or empty directory."`
}

// Fetch writes and syncs the copy. If that fails, it leaves none of it.
func (b *Backup) Fetch(ctx context.Context, p *Process) error {
	entries, err := os.ReadDir(b.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if slices.ContainsFunc(entries, isOurs) {
		return codedError{fmt.Errorf("%s is not empty", b.Dir), ExitUsage}
	}
	client, err := b.connect(ctx, p)
	if err != nil {
		return err
	}
	if err := client.RequireLeveret(ctx, "be backed up this way: leveret export saves RabbitMQ's definitions"); err != nil {
		return err
	}
	err = client.Download(ctx, "backup", func(archive io.Reader) error { return extract(tar.NewReader(archive), b.Dir) })
	if err == nil {
		return nil
	}
	entries, _ = os.ReadDir(b.Dir)
	for _, entry := range entries {
		if isOurs(entry) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(b.Dir, entry.Name())))
		}
	}
	return fmt.Errorf("back up to %s: %w", b.Dir, err)
}

// isOurs is false for what a new volume comes with.
func isOurs(entry fs.DirEntry) bool { return entry.Name() != "lost+found" }

func extract(archive *tar.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir) // no name in the archive can lead out of it
	if err != nil {
		return err
	}
	defer root.Close()
	folders := map[string]bool{"..": true, ".": true}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := extractFile(root, header, archive); err != nil {
			return err
		}
		for name := filepath.Dir(header.Name); !folders[name]; name = filepath.Dir(name) {
			folders[name] = true
		}
	}
	for name := range folders {
		folder, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

func extractFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o750); err != nil {
		return err
	}
	f, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode)&0o640)
	if err != nil {
		return err
	}
	if _, err = io.Copy(f, content); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
