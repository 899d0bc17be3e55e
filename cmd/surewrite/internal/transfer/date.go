package transfer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	dayLayouts   = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{"", "T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM"}
	yearLast     = regexp.MustCompile(`^(\d\d?)(?:[/.-](\d\d?)[/.-]|[ -]([A-Za-z]{3})[ -])(\d{4}|\d\d)([ T].*)?$`)
	zoneLast     = regexp.MustCompile(`^(.*:\d\d(?:[.,]\d+)?(?: [AP]M)?) ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?(?: UTC)?)$`)

	errNotADate = errors.New("is not a date such as 2027-04-03 or 2027-04-03T09:30:00Z")
)

// date returns a cell in ISO 8601. A day with no time stays a day, whatever the zone.
func (n notation) date(cell string) (string, error) {
	// Parse also takes an hour of one digit and a decimal comma, which are respelled below.
	if _, err := time.Parse(time.RFC3339, cell); err == nil && cell[len("2006-01-02T15")] == ':' && !strings.Contains(cell, ",") {
		return cell, nil
	}
	cell, err := n.withYearFirst(cell)
	if err != nil {
		return "", err
	}
	cell, offset := cutOffset(cell)
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			wall, err := time.Parse(day+clock, cell)
			switch {
			case err != nil:
				continue
			case clock == "":
				return wall.Format(time.DateOnly), nil
			case offset == "":
				return n.inZone(wall)
			}
			at, err := time.Parse(day+clock+"Z07:00", cell+offset)
			if err != nil {
				return "", errNotADate
			}
			return at.Format(time.RFC3339Nano), nil
		}
	}
	return "", errNotADate
}

// cutOffset takes the zone off a time, and returns it as +02:00. The offset is empty if there is none.
func cutOffset(cell string) (rest, offset string) {
	parts := zoneLast.FindStringSubmatch(cell)
	switch {
	case parts == nil:
		return cell, ""
	case parts[2] == "":
		return parts[1], "+00:00"
	case parts[3] == "":
		return parts[1], parts[2] + ":00"
	}
	return parts[1], parts[2] + ":" + parts[3]
}

// withYearFirst rewrites a date such as 03/04/2027 or 3-Apr-27 to fit one of dayLayouts.
// The order is never inferred: 13/04 does not show that the file's 03/04 was written the same way.
func (n notation) withYearFirst(cell string) (string, error) {
	parts := yearLast.FindStringSubmatch(cell)
	if parts == nil {
		return cell, nil
	}
	day, month, monthName, year, clock := parts[1], parts[2], parts[3], parts[4], parts[5]
	switch {
	case n.dates == "" && monthName == "":
		return "", errors.New("may have the day or the month first: pass --dates dmy or --dates mdy")
	case n.dates == "" && len(year) == 2:
		return "", errors.New("may have the day or the year first: pass --dates dmy if it is the day")
	}
	year, err := fullYear(year)
	if monthName != "" {
		return day + " " + monthName + " " + year + clock, err
	}
	if n.dates == "mdy" {
		day, month = month, day
	}
	return strings.Join([]string{year, month, day}, "-") + clock, err
}

// fullYear gives a year of two digits its century, where spreadsheets and POSIX agree on it.
func fullYear(year string) (string, error) {
	switch {
	case len(year) == 4:
		return year, nil
	case year < "30":
		return "20" + year, nil
	case year >= "69":
		return "19" + year, nil
	}
	return "", fmt.Errorf("may be in 19%s or 20%[1]s: write the year with four digits", year)
}

// inZone returns the one instant at which the clocks of --zone show wall.
func (n notation) inZone(wall time.Time) (string, error) {
	if n.zone == nil {
		return "", errors.New("has no time zone: pass one, as in --zone UTC or --zone Europe/Oslo")
	}
	// The offsets of a day before and a day after differ when the clocks change in between.
	var found []time.Time
	for _, shift := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(shift).In(n.zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := at.In(n.zone).Zone(); actual == offset {
			found = append(found, at)
		}
	}
	if len(found) == 0 || !found[0].Equal(found[len(found)-1]) {
		return "", fmt.Errorf("is skipped or repeated when the clocks change in %s: add its offset, as in +02:00", n.zone)
	}
	return found[0].Format(time.RFC3339Nano), nil
}
