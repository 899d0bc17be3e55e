package feed

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

// A cursor is the server's own cursor, then "~" and the fingerprint of the last change up to there:
//
//	507.0~L507.0a1b2c3d.1787140800000000.9f8e7d6c
//
// The fingerprint begins with L for a change read from the log, or P for one pushed by a socket or a webhook.
// Four fields follow: the position; the CRC-32 (IEEE) of the op, a NUL and the row id; the time in Unix
// microseconds; and the CRC-32 of the data. The last two are zero if they are not known.
//
// A cursor may have no fingerprint, as those of v0.2.0 do. Users store cursors, so both forms must stay readable.
const (
	firstCursor       = "0.0"
	separator         = "~"
	fingerprintLayout = "%c%d.%08x.%d.%08x"
)

// fingerprint identifies the change at a position, so that a reader can tell when a restored log has another there.
// A fingerprint that was given only its Position identifies none.
type fingerprint struct {
	Position int64
	source   rune // 'L' or 'P'
	subject  uint32
	micros   int64
	data     uint32
}

// loggedFingerprint returns the fingerprint of a change that was read from the log.
func loggedFingerprint(position int64, op api.LogOp, rowID string, at time.Time, data []byte) fingerprint {
	f := fingerprint{Position: position, source: 'L', subject: crc32.ChecksumIEEE([]byte(string(op) + "\x00" + rowID)), data: crc32.ChecksumIEEE(data)}
	if !at.IsZero() {
		f.micros = at.UnixMicro()
	}
	return f
}

// pushedFingerprint returns the fingerprint of a change from a socket or a webhook, which need not send the same fields as the log.
// Guess: both give a change the time that it has in the log, to within a second.
func pushedFingerprint(position int64, op api.LogOp, rowID string, at time.Time) fingerprint {
	f := loggedFingerprint(position, op, rowID, at, nil)
	f.source = 'P'
	return f
}

// known reports whether the fingerprint has more than a position.
func (f fingerprint) known() bool { return f.source != 0 }

// matches reports whether logged is the same change, by the fields that both fingerprints have.
func (f fingerprint) matches(logged fingerprint) bool {
	apart := time.UnixMicro(f.micros).Sub(time.UnixMicro(logged.micros)).Abs()
	sameTime := f.micros == 0 || logged.micros == 0 || apart == 0 || f.source == 'P' && apart < time.Second
	sameData := f.data == 0 || logged.data == 0 || f.data == logged.data
	return f.subject == logged.subject && sameTime && sameData
}

// cursorAt returns the server's cursor for a position.
// Guess: the log takes a cursor built from a position.
func cursorAt(position int64) string { return strconv.FormatInt(position, 10) + ".0" }

// positionOf returns the position that a cursor names.
func positionOf(cursor string) (int64, error) {
	number, _, _ := strings.Cut(cursor, ".")
	return strconv.ParseInt(number, 10, 64)
}

// formatCursor returns the cursor that users get for the server's cursor and the last change up to there.
func formatCursor(server string, f fingerprint) string {
	if !f.known() {
		return server
	}
	return server + separator + fmt.Sprintf(fingerprintLayout, f.source, f.Position, f.subject, f.micros, f.data)
}

// PushedCursor returns the cursor of a change from a socket or a webhook. Only a write to a row gets a fingerprint,
// since other kinds may be addressed to one participant and missing from the log that the key reads.
func PushedCursor(position int64, op api.LogOp, rowID string, at time.Time) string {
	switch op {
	case api.LogOpCreate, api.LogOpUpdate, api.LogOpDelete, api.LogOpArchive, api.LogOpRevive:
		return formatCursor(cursorAt(position), pushedFingerprint(position, op, rowID, at))
	default:
		return cursorAt(position)
	}
}

// serverCursor returns the part of a cursor that the server understands.
func serverCursor(cursor string) string {
	server, _, _ := strings.Cut(cursor, separator)
	return server
}

// parseFingerprint returns a cursor's fingerprint, which is zero if it has none. It refuses a fingerprint that was cut short or altered.
func parseFingerprint(cursor string) (fingerprint, error) {
	server, text, found := strings.Cut(cursor, separator)
	if !found {
		return fingerprint{}, nil
	}
	var f fingerprint
	_, err := fmt.Sscanf(text, fingerprintLayout, &f.source, &f.Position, &f.subject, &f.micros, &f.data)
	if err != nil || server == "" || f.source != 'L' && f.source != 'P' || formatCursor(server, f) != cursor {
		return fingerprint{}, fmt.Errorf("the cursor %.100q is cut short or altered: save the whole Cursor of a change, as text", cursor)
	}
	return f, nil
}
