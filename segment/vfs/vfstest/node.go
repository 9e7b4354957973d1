package vfstest

const pageBytes = 4096

// A page never changes, so that copies of a file system can share it.
type page [pageBytes]byte

var zeros page

// A node is a folder, which has entries, or a file.
type node struct {
	entries map[string]*node
	pages   []*page
	size    int

	// The earlier values of what has changed since the last sync, the synced one
	// first. The disk may have any of them.
	pastEntries map[string][]*node
	pastPages   map[int][]*page
	pastSizes   []int
}

func newFolder() *node { return &node{entries: map[string]*node{}} }

func (n *node) sync() { n.pastEntries, n.pastPages, n.pastSizes = nil, nil, nil }

func remember[K comparable, V any](past *map[K][]V, key K, value V) {
	if *past == nil {
		*past = map[K][]V{}
	}
	(*past)[key] = append((*past)[key], value)
}

// setEntry removes the name if child is nil.
func (n *node) setEntry(name string, child *node) {
	if n.entries[name] == child {
		return
	}
	remember(&n.pastEntries, name, n.entries[name])
	if n.entries[name] = child; child == nil {
		delete(n.entries, name)
	}
}

// empty removes all that is in a folder, one name at a time.
func (n *node) empty() {
	for name, child := range n.entries {
		child.empty()
		n.setEntry(name, nil)
	}
}

func (n *node) page(i int) *page {
	if i < len(n.pages) {
		return n.pages[i]
	}
	return &zeros
}

func (n *node) setPage(i int, content *page) {
	if old := n.pages[i]; *old != *content {
		remember(&n.pastPages, i, old)
		n.pages[i] = new(*content)
	}
}

func pagesFor(size int) int { return (size + pageBytes - 1) / pageBytes }

func (n *node) resize(size int) {
	if size == n.size {
		return
	}
	for i := size / pageBytes; size < n.size && i < len(n.pages); i++ {
		content := *n.pages[i]
		clear(content[max(size-i*pageBytes, 0):])
		n.setPage(i, &content)
	}
	for len(n.pages) < pagesFor(size) {
		n.pages = append(n.pages, &zeros)
	}
	n.pages, n.pastSizes, n.size = n.pages[:pagesFor(size)], append(n.pastSizes, n.size), size
}

func (n *node) write(data []byte, offset int) {
	for len(data) > 0 {
		n.resize(max(n.size, offset+len(data)))
		content := *n.pages[offset/pageBytes]
		count := copy(content[offset%pageBytes:], data)
		n.setPage(offset/pageBytes, &content)
		data, offset = data[count:], offset+count
	}
}

func (n *node) read(into []byte, offset int) (count int) {
	into = into[:max(min(len(into), n.size-offset), 0)]
	for count < len(into) {
		at := offset + count
		count += copy(into[count:], n.pages[at/pageBytes][at%pageBytes:])
	}
	return count
}

func (n *node) bytes() []byte {
	data := make([]byte, n.size)
	n.read(data, 0)
	return data
}
