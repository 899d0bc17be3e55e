package page

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// briefRunes is how much of a text a list shows. A row's own page shows all of it.
const briefRunes = 120

func clip(text string, runes int) string {
	start := fmt.Sprintf("%.*s", runes, text)
	if len(start) < len(text) {
		start += "…"
	}
	return strings.ToValidUTF8(start, "\ufffd")
}

// generated matches a UUID or a digest, and captures enough of it to tell it from others.
var generated = regexp.MustCompile(`([0-9a-f]{8})(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{8}|[0-9a-f]{20,})([0-9a-f]{4})`)

// shortenIDs keeps both ends of each generated id, since some start with the time.
func shortenIDs(text string) string { return generated.ReplaceAllString(text, "$1…$2") }

// brief fits an id or a text into a list.
func brief(text string) string { return clip(shortenIDs(text), briefRunes) }

// spelledOut quotes an id that has a space at either end or a character
// that cannot be seen, since it would look like another id.
func spelledOut(id string) string {
	if id != strings.TrimSpace(id) || strings.ContainsFunc(id, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(id)
	}
	return id
}

// participantNames has the names by which a developer knows some participants.
type participantNames map[string]string

// mintedByClient matches the participant of a Go client: its program, host and process, and a UUID.
var mintedByClient = regexp.MustCompile(`^agent:(.+-pid\d+)-([0-9a-f]{4})[0-9a-f-]{32}$`)

func (names participantNames) of(participant string) string {
	return cmp.Or(names[participant], brief(mintedByClient.ReplaceAllString(participant, "$1 ($2)")))
}

func clock(t time.Time) string { return t.Format("15:04:05.000") }

// count writes a number with its thousands parted.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func ordinal(n int) string {
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		return count(n) + [...]string{1: "st", 2: "nd", 3: "rd"}[last]
	}
	return count(n) + "th"
}
