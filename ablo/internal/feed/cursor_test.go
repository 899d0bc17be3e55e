package feed

import (
	"testing"
	"time"
)

// Users have these stored. The checksums were worked out with another program.
func TestTheStoredFormat(t *testing.T) {
	at := time.Date(2026, 8, 19, 12, 0, 0, 0, time.UTC)
	for stored, want := range map[string]fingerprint{
		"507.3~L507.561b4a5b.1787140800000000.577daddf": loggedFingerprint(507, "update", "t1", at, []byte(`{"id":"t1"}`)),
		"507.3~P507.561b4a5b.1787140800000000.00000000": pushedFingerprint(507, "update", "t1", at),
		"507.3~L500.561b4a5b.0.00000000":                loggedFingerprint(500, "update", "t1", time.Time{}, nil),
		"507.3":                                         {},
	} {
		if got := formatCursor("507.3", want); got != stored {
			t.Errorf("wrote %s, want %s", got, stored)
		}
		if got, err := parseFingerprint(stored); got != want || err != nil || serverCursor(stored) != "507.3" {
			t.Errorf("%s reads as %s, %+v, %v", stored, serverCursor(stored), got, err)
		}
		for n := len("507.3~"); n < len(stored); n++ {
			if _, err := parseFingerprint(stored[:n]); err == nil {
				t.Errorf("%s was taken as whole", stored[:n])
			}
		}
	}
}
