// Package cursor writes and reads the log cursors that users save.
//
// A cursor is the server's own cursor, then "~" and a mark of the last change up to there:
//
//	507.0~L507.0a1b2c3d.1787140800000000.9f8e7d6c
//
// The mark begins with L for a change read from the log, or P for one pushed by a socket or a webhook.
// Four fields follow: the position; the CRC-32 (IEEE) of the op, a NUL and the row id; the time in Unix
// microseconds; and the CRC-32 of the data. The last two are zero if they are not known.
//
// A cursor may have no mark, as those of v0.2.0 do. Users store cursors, so both forms must stay readable.
package cursor

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

const (
	separator  = "~"
	markLayout = "%c%d.%08x.%d.%08x"
)

// Mark identifies the change at a position, so that a reader can tell when a restored log has another there.
// A Mark that was given only its Position identifies none.
type Mark struct {
	Position int64
	source   rune // 'L' or 'P'
	subject  uint32
	micros   int64
	data     uint32
}

// Logged returns the mark of a change that was read from the log.
func Logged(position int64, op api.LogOp, rowID string, at time.Time, data []byte) Mark {
	m := Mark{Position: position, source: 'L', subject: crc32.ChecksumIEEE([]byte(string(op) + "\x00" + rowID)), data: crc32.ChecksumIEEE(data)}
	if !at.IsZero() {
		m.micros = at.UnixMicro()
	}
	return m
}

// Pushed returns the mark of a change from a socket or a webhook, which need not send the same fields as the log.
// Guess: both give a change the time that it has in the log, to within a second.
func Pushed(position int64, op api.LogOp, rowID string, at time.Time) Mark {
	m := Logged(position, op, rowID, at, nil)
	m.source = 'P'
	return m
}

// Known reports whether the mark has more than a position.
func (m Mark) Known() bool { return m.source != 0 }

// Matches reports whether logged is the same change, by the fields that both marks have.
func (m Mark) Matches(logged Mark) bool {
	apart := time.UnixMicro(m.micros).Sub(time.UnixMicro(logged.micros)).Abs()
	sameTime := m.micros == 0 || logged.micros == 0 || apart == 0 || m.source == 'P' && apart < time.Second
	sameData := m.data == 0 || logged.data == 0 || m.data == logged.data
	return m.subject == logged.subject && sameTime && sameData
}

// At returns the server's cursor for a position.
// Guess: the log takes a cursor built from a position.
func At(position int64) string { return strconv.FormatInt(position, 10) + ".0" }

// Position returns the position that a cursor names.
func Position(cursor string) (int64, error) {
	number, _, _ := strings.Cut(cursor, ".")
	return strconv.ParseInt(number, 10, 64)
}

// Format returns the cursor that users get for the server's cursor and the last change up to there.
func Format(server string, m Mark) string {
	if !m.Known() {
		return server
	}
	return server + separator + fmt.Sprintf(markLayout, m.source, m.Position, m.subject, m.micros, m.data)
}

// OfPush returns the cursor of a change from a socket or a webhook. Only a write to a row gets a mark,
// since other kinds may be addressed to one participant and missing from the log that the key reads.
func OfPush(position int64, op api.LogOp, rowID string, at time.Time) string {
	switch op {
	case api.LogOpCreate, api.LogOpUpdate, api.LogOpDelete, api.LogOpArchive, api.LogOpRevive:
		return Format(At(position), Pushed(position, op, rowID, at))
	default:
		return At(position)
	}
}

// Server returns the part of a cursor that the server understands.
func Server(cursor string) string {
	server, _, _ := strings.Cut(cursor, separator)
	return server
}

// MarkOf returns a cursor's mark, which is zero if it has none. It refuses a mark that was cut short or altered.
func MarkOf(cursor string) (Mark, error) {
	server, text, marked := strings.Cut(cursor, separator)
	if !marked {
		return Mark{}, nil
	}
	var m Mark
	_, err := fmt.Sscanf(text, markLayout, &m.source, &m.Position, &m.subject, &m.micros, &m.data)
	if err != nil || server == "" || m.source != 'L' && m.source != 'P' || Format(server, m) != cursor {
		return Mark{}, fmt.Errorf("the cursor %.100q is cut short or altered: save the whole Cursor of a change, as text", cursor)
	}
	return m, nil
}
