package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const payloadIDSize = 8

// noise has a prime length, so that no two frames or pages of a body look alike.
var noise = func() []byte {
	b := make([]byte, 1_000_003)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}()

func noiseAt(id uint64) []byte { return noise[id*7919%uint64(len(noise)):] }

// payload returns an incompressible body that starts with id, and whose other
// bytes follow from it. A size below payloadIDSize cuts the id short.
func payload(id uint64, size int) []byte {
	return appendPayload(make([]byte, 0, max(size, payloadIDSize)), id, size)
}

func appendPayload(dst []byte, id uint64, size int) []byte {
	end := len(dst) + size
	dst = binary.BigEndian.AppendUint64(dst, id)
	for fill := noiseAt(id); len(dst) < end; fill = noise {
		dst = append(dst, fill[:min(len(fill), end-len(dst))]...)
	}
	return dst[:end]
}

func payloadID(body []byte) uint64 {
	var id [payloadIDSize]byte
	copy(id[:], body)
	return binary.BigEndian.Uint64(id[:])
}

// checkPayload reports how body differs from payload(id, size).
func checkPayload(body []byte, id uint64, size int) error {
	var small [kib]byte
	if !bytes.Equal(body, appendPayload(small[:0], id, size)) {
		return fmt.Errorf("body of %d bytes with id %d is not the payload of %d bytes with id %d",
			len(body), payloadID(body), size, id)
	}
	return nil
}
