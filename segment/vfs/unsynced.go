package vfs

// Unsynced is OS without its syncs, for files that nothing will read after a crash.
type Unsynced struct{ OS }

// Open implements FS.
func (fs Unsynced) Open(path string) (File, error) {
	f, err := fs.OS.Open(path)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

// OpenDirect implements FS. A direct write would wait for the disk.
func (fs Unsynced) OpenDirect(path string) (File, error) { return fs.Open(path) }

// Sync implements FS.
func (Unsynced) Sync(...string) error { return nil }

type unsyncedFile struct{ File }

func (unsyncedFile) Sync() error { return nil }
