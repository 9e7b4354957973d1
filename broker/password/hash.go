// Package password makes password hashes, and checks passwords against them
// without making the caller wait. It knows nothing of users or their rights.
//
// A hash is stored as text: its algorithm, a colon, and base64 of these bytes.
//
//	pbkdf2_sha256         iterations (4, big-endian) | salt (16) | key (32)
//	sha256, sha512, md5   salt (4) | digest of the salt and the password
//
// The second form is RabbitMQ's. With the empty text no password matches.
package password

import (
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync/atomic"
)

// SlowAlgorithm is the algorithm of new hashes.
const SlowAlgorithm = "pbkdf2_sha256"

const (
	// iterations is what OWASP recommends for PBKDF2-HMAC-SHA256.
	iterations = 600_000
	// maxIterations keeps an imported hash from occupying a worker for long.
	maxIterations = 10 * iterations

	countBytes    = 4
	slowSaltBytes = 16
	fastSaltBytes = 4
)

var fastAlgorithms = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New, "md5": md5.New}

// A Hash is what is kept of a password. It is safe for concurrent use, and its
// zero value matches no password.
type Hash struct {
	algorithm    string
	iterations   int // 0 for a fast algorithm
	salt, digest []byte
	// known is a Checker's fingerprint of the password, once that has been seen.
	known atomic.Pointer[fingerprint]
}

// New returns a slow hash of a password. It takes about a tenth of a second.
func New(password []byte) *Hash { return newHash(SlowAlgorithm, iterations, slowSaltBytes, password) }

// NewFast returns a fast hash, which is good only for a password that is no secret.
func NewFast(password []byte) *Hash { return newHash("sha256", 0, fastSaltBytes, password) }

func newHash(algorithm string, iterations, saltBytes int, password []byte) *Hash {
	h := &Hash{algorithm: algorithm, iterations: iterations, salt: make([]byte, saltBytes)}
	_, _ = rand.Read(h.salt)
	h.digest = h.derive(password)
	return h
}

// Parse reads the result of Text. Its errors hold no part of the hash.
func Parse(text string) (*Hash, error) {
	if text == "" {
		return new(Hash), nil
	}
	algorithm, encoded, _ := strings.Cut(text, ":")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("the password hash is not base64")
	}
	saltFrom, saltTo, digestBytes := countBytes, countBytes+slowSaltBytes, sha256.Size
	if newDigest := fastAlgorithms[algorithm]; newDigest != nil {
		saltFrom, saltTo, digestBytes = 0, fastSaltBytes, newDigest().Size()
	} else if algorithm != SlowAlgorithm {
		return nil, fmt.Errorf("hashing algorithm %.64q is not supported", algorithm)
	}
	if len(raw) != saltTo+digestBytes {
		return nil, fmt.Errorf("the password hash has %d bytes, but one made with %s has %d", len(raw), algorithm, saltTo+digestBytes)
	}
	h := &Hash{algorithm: algorithm, salt: raw[saltFrom:saltTo], digest: raw[saltTo:]}
	if algorithm == SlowAlgorithm {
		if h.iterations = int(binary.BigEndian.Uint32(raw)); h.iterations < 1 || h.iterations > maxIterations {
			return nil, fmt.Errorf("a password hash must have from 1 to %d iterations", maxIterations)
		}
	}
	return h, nil
}

// Text returns the form in which the hash is stored.
func (h *Hash) Text() string {
	if h.algorithm == "" {
		return ""
	}
	var count []byte
	if h.slow() {
		count = binary.BigEndian.AppendUint32(nil, uint32(h.iterations))
	}
	return h.algorithm + ":" + base64.StdEncoding.EncodeToString(slices.Concat(count, h.salt, h.digest))
}

func (h *Hash) slow() bool { return h.iterations > 0 }

func (h *Hash) derive(password []byte) []byte {
	if h.slow() {
		key, _ := pbkdf2.Key(sha256.New, string(password), h.salt, h.iterations, sha256.Size) // it fails only for other lengths
		return key
	}
	digest := fastAlgorithms[h.algorithm]()
	digest.Write(h.salt)
	digest.Write(password)
	return digest.Sum(nil)
}

// matches never accepts an empty password, of which RabbitMQ stores a hash for
// users that are meant to have none.
func (h *Hash) matches(password []byte) bool {
	return h.algorithm != "" && subtle.ConstantTimeCompare(h.derive(password), h.digest) == 1 && len(password) > 0
}
