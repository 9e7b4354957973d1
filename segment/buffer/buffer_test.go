package buffer

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"
)

func TestABufferIsCountedUntilItsLastRelease(t *testing.T) {
	var pool Pool
	for size, want := range map[int]int{0: 512, 512: 512, 513: 1024, 1 << maxShift: 1 << maxShift, 1<<maxShift + 1: 1<<maxShift + 1} {
		b := pool.Get(size)
		if len(b.B) != 0 || b.Room() != want {
			t.Errorf("Get(%d) has %d bytes and room for %d; want 0 and %d", size, len(b.B), b.Room(), want)
		}
		b.B = append(b.B, 1)
		if b.Retain().Release(); pool.UsedBytes() != int64(want) {
			t.Errorf("%d bytes are in use; want %d", pool.UsedBytes(), want)
		}
		if b.Release(); pool.UsedBytes() != 0 {
			t.Errorf("%d bytes are in use after the last release", pool.UsedBytes())
		}
	}
}

func TestAppendKeepsTheBytesAsItGrows(t *testing.T) {
	var pool Pool
	var b *Buffer
	var want []byte
	for i := range 100 {
		part := bytes.Repeat([]byte{byte(i)}, i*7)
		b, want = pool.Append(b, part), append(want, part...)
	}
	if !bytes.Equal(b.B, want) || pool.UsedBytes() != int64(cap(b.B)) {
		t.Errorf("has %d bytes of %d, with %d in use", len(b.B), len(want), pool.UsedBytes())
	}
}

func TestAWrappedBufferIsFreedOnceAndThenPanics(t *testing.T) {
	var freed int
	b := Wrap(nil, func() { freed++ })
	if b.Retain().Release(); freed != 0 {
		t.Error("freed while it had a reference")
	}
	b.Release()
	defer func() {
		if p := recover(); p == nil || freed != 1 {
			t.Errorf("panicked with %v, and freed %d times", p, freed)
		}
	}()
	b.Release()
}

func TestBufferCountsOnceHoweverOftenItIsPinned(t *testing.T) {
	const size = 5 << 20
	var pool Pool
	b := pool.Append(nil, make([]byte, size))
	b.Pin()
	b.Pin()
	b.Release()
	if b.Unpin(); pool.PinnedBytes() != size || pool.UsedBytes() != size || b.B[size-1] != 0 {
		t.Errorf("%d bytes are pinned, and %d used", pool.PinnedBytes(), pool.UsedBytes())
	}
	if b.Unpin(); pool.PinnedBytes() != 0 || pool.UsedBytes() != 0 {
		t.Errorf("in the end %d bytes are pinned, and %d used", pool.PinnedBytes(), pool.UsedBytes())
	}
}

func TestALargeBufferIsReusedAndThenGivenBack(t *testing.T) {
	var p Pool
	idle := func() int {
		p.mappings.mu.Lock()
		defer p.mappings.mu.Unlock()
		return len(p.mappings.idle)
	}
	for reused, tries := false, 0; !reused; tries++ { // a stall may outlast an idle one
		first := p.Append(nil, bytes.Repeat([]byte{1}, 8<<20))
		first.Release()
		second := p.Get(8<<20 - 100)
		if reused = second.B[:1][0] == 1; cap(second.B) != 8<<20-100 || p.UsedBytes() != 8<<20-100 || tries > 10 {
			t.Fatalf("try %d has room for %d, with %d in use", tries, cap(second.B), p.UsedBytes())
		}
		second.Release()
	}
	other := p.Get(20 << 20)
	if idle() != 0 {
		t.Error("an idle mapping stays beside a new one")
	}
	other.Release()
	for deadline := time.Now().Add(20 * time.Second); idle() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("an idle mapping stays for good")
		}
	}
}

func TestAnIdleMappingGoesWhileAnotherIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pool
		large, small := p.Get(64<<20), p.Get(8<<20)
		large.Release()
		for range 5 {
			small.Release()
			time.Sleep(idleMappingLife / 3)
			small = p.Get(8 << 20)
		}
		p.mappings.mu.Lock()
		defer p.mappings.mu.Unlock()
		if n := len(p.mappings.idle); n != 0 {
			t.Errorf("%d mappings are idle", n)
		}
	})
}
