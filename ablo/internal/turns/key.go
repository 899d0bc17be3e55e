package turns

import "regexp"

// A shared write's idempotency key is sharedKeyPrefix and a UUID. Each caller
// is given that key with a dot and a number. Users store those, so the form cannot change.
const sharedKeyPrefix = "shared-"

var memberKey = regexp.MustCompile(`^(` + sharedKeyPrefix + `[0-9a-f-]{36})\.[0-9]+$`)

// SharedKey returns the key of the shared write that a caller's key was given out for, or false for any other key.
func SharedKey(key string) (string, bool) {
	match := memberKey.FindStringSubmatch(key)
	if match == nil {
		return "", false
	}
	return match[1], true
}
