package pipeline

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// KeyHeader is the header that carries an idempotency key.
const KeyHeader = "Idempotency-Key"

// longestPortableKey is a length that both APIs accept.
const longestPortableKey = 128

// NewKey returns a random idempotency key: a UUID whose last four bytes are a checksum of the rest.
func NewKey() string { return withChecksum(uuid.New()).String() }

// IsMadeUp reports whether key came from NewKey, and so names one write whoever sent it.
// A caller's own UUID does not: two services may each use an order's id as their key.
func IsMadeUp(key string) bool {
	id, err := uuid.Parse(key)
	return err == nil && key == withChecksum(id).String()
}

func withChecksum(id uuid.UUID) uuid.UUID {
	sum := sha256.Sum256(id[:12])
	copy(id[12:], sum[:])
	return id
}

// emptyPart stands for a key that was built from an empty part. It has spaces, so no valid key holds it.
const emptyPart = "(a key with an empty part)"

// CallerKey is Key for the parts of a caller's business event. An empty part is most
// likely an id that is missing, and would give every such job one key, so the result
// is then a key that CheckKey refuses.
func CallerKey(parts ...string) string {
	if len(parts) == 0 || slices.Contains(parts, "") {
		return emptyPart
	}
	return Key(parts...)
}

// CheckParts refuses a key that CallerKey built from an empty part.
func CheckParts(key string) error {
	if strings.Contains(key, emptyPart) {
		return errors.New("the key was built from an empty part, so jobs that lack that value would all share it: check each value that you pass to Key")
	}
	return nil
}

// Key joins parts into an idempotency key that stays readable where it can.
// Escaping keeps ":" and "#" out of the parts, so other parts never give the
// same key, hashed or not.
func Key(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		if CheckParts(part) != nil {
			return emptyPart
		}
		escaped[i] = url.QueryEscape(part)
	}
	key := strings.Join(escaped, ":")
	if len(key) > longestPortableKey || CheckSegment("", key) != nil {
		return fmt.Sprintf("#%x", sha256.Sum256(fmt.Appendf(nil, "%d:%s", len(parts), key)))
	}
	return key
}

// CheckKey refuses a caller's idempotency key that would not reach the server intact.
func (s *Service) CheckKey(key string) error {
	switch {
	case key == "":
		return errors.New("the idempotency key is empty")
	case CheckParts(key) != nil:
		return CheckParts(key)
	case len(key) > s.MaxKeyLength:
		return fmt.Errorf("the idempotency key has %d bytes and the limit is %d: build it with %s.Key", len(key), s.MaxKeyLength, s.Name)
	case !isVisibleASCII(key):
		return fmt.Errorf("the idempotency key %q has a space, a line break or a character outside ASCII: build it with %s.Key", key, s.Name)
	}
	return nil
}
