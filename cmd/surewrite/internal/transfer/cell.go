package transfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const null = "null"

// notation says how to read the cells that people write in more than one way. Zero means not stated.
type notation struct {
	decimal string // "." or ","
	dates   string // "dmy" or "mdy"
	zone    *time.Location
	// semicolons is set for a file from a locale where 1.234 may well be a thousand and more.
	semicolons bool
}

// needsGuard reports whether text is exported behind an apostrophe: it would
// run as a formula, would be taken for an empty cell, or looks guarded already.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text == "" || strings.IndexByte("=+-@\t\r", text[0]) >= 0
}

func guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func unguard(cell string) string {
	if needsGuard(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// guardID also guards an id with spaces around it, which import would take for a slip.
func guardID(id string) string {
	if isPadded(strings.TrimLeft(id, "'")) {
		return "'" + id
	}
	return guard(id)
}

func unguardID(cell string) string {
	if isPadded(strings.TrimLeft(cell, "'")) {
		return strings.TrimPrefix(cell, "'")
	}
	return unguard(cell)
}

func isPadded(text string) bool { return text != strings.TrimSpace(text) }

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// value returns a cell as JSON of the field's type. An empty cell is null, except in a required text field.
func (n notation) value(field ablo.SchemaField, cell string) (string, error) {
	if field.Type == "string" || field.Type == "" {
		if cell == "" && (field.IsOptional || field.Type == "") {
			return null, nil
		}
		return quote(unguard(cell)), nil
	}
	if cell != "" && slices.Contains(field.EnumValues, unguard(cell)) {
		return quote(unguard(cell)), nil
	}
	cell = strings.TrimSpace(cell)
	if cell == "" {
		return null, nil
	}
	switch field.Type {
	case "number":
		return n.number(cell)
	case "boolean":
		return boolean(cell)
	case "date":
		date, err := n.date(cell)
		return quote(date), err
	case "enum":
		return n.member(field, cell)
	}
	if !json.Valid([]byte(cell)) {
		return "", errors.New("is not JSON")
	}
	// Valid JSON has line ends only between its tokens.
	return strings.NewReplacer("\n", " ", "\r", " ").Replace(cell), checkNumbers(cell)
}

func boolean(cell string) (string, error) {
	switch strings.ToLower(cell) {
	case "true", "yes", "1":
		return "true", nil
	case "false", "no", "0":
		return "false", nil
	}
	return "", errors.New("is not true or false")
}

func (n notation) member(field ablo.SchemaField, cell string) (string, error) {
	if len(field.EnumValues)+len(field.EnumNumbers) == 0 {
		return quote(unguard(cell)), nil
	}
	alike := slices.DeleteFunc(slices.Clone(field.EnumValues), func(member string) bool { return !strings.EqualFold(member, cell) })
	if len(alike) == 1 {
		return quote(alike[0]), nil
	}
	if number, err := n.number(cell); err == nil && isMember(field, number) {
		return number, nil
	}
	return "", notAMember(field)
}

func isMember(field ablo.SchemaField, value string) bool {
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return slices.Contains(field.EnumNumbers, number)
	}
	var text string
	return json.Unmarshal([]byte(value), &text) == nil && slices.Contains(field.EnumValues, text)
}

func notAMember(field ablo.SchemaField) error {
	members := slices.Clone(field.EnumValues)
	for _, number := range field.EnumNumbers {
		members = append(members, fmt.Sprint(number))
	}
	return fmt.Errorf("is not one of %s", strings.Join(members, ", "))
}

var (
	plainNumber       = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	thousandsOrPlaces = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	groupedNumber     = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	groupMarks        = strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	swapMarks         = strings.NewReplacer(",", ".", ".", ",")
)

func (n notation) number(cell string) (string, error) {
	if small, err := strconv.ParseInt(cell, 10, 32); err == nil {
		return strconv.FormatInt(small, 10), nil
	}
	hasComma := strings.Contains(cell, ",")
	if n.decimal == "" && (hasComma || n.semicolons) && thousandsOrPlaces.MatchString(cell) {
		return "", errors.New("may have decimals or thousands: pass --decimal . or --decimal ,")
	}
	readings := []string{cell, swapMarks.Replace(cell)}
	switch n.decimal {
	case ".":
		readings = readings[:1]
	case ",":
		readings = readings[1:]
	}
	for _, text := range readings {
		if groupedNumber.MatchString(text) {
			text = groupMarks.Replace(text)
		}
		if plainNumber.MatchString(text) {
			return exactDouble(text)
		}
	}
	return "", errors.New("is not a number")
}

// exactDouble returns a decimal as JSON, unless Ablo's doubles would round it.
func exactDouble(decimal string) (string, error) {
	errRounded := errors.New("has a number that Ablo would round: store it as text")
	double, err := strconv.ParseFloat(decimal, 64)
	if err != nil {
		return "", errRounded
	}
	stored, _ := json.Marshal(double) // it is finite
	if string(stored) == decimal {
		return decimal, nil
	}
	written, ok := new(big.Rat).SetString(decimal)
	read, _ := new(big.Rat).SetString(string(stored))
	if !ok || written.Cmp(read) != 0 {
		return "", errRounded
	}
	return string(stored), nil
}

// checkNumbers applies exactDouble at any depth of valid JSON.
func checkNumbers(value string) error {
	if value[0] == '"' || len(value) < 16 && !strings.ContainsAny(value, "eE") {
		return nil
	}
	tokens := json.NewDecoder(strings.NewReader(value))
	tokens.UseNumber()
	for token, end := tokens.Token(); end == nil; token, end = tokens.Token() {
		if number, ok := token.(json.Number); ok {
			if _, err := exactDouble(number.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	zonedLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00"}
	dayLayouts   = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{"", "T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM"}
	yearLast     = regexp.MustCompile(`^(\d\d?)[/.-](\d\d?)[/.-](\d{4})\b(.*)$`)
)

// date returns a cell in ISO 8601.
func (n notation) date(cell string) (string, error) {
	for _, layout := range zonedLayouts {
		if at, err := time.Parse(layout, cell); err == nil && layout == time.RFC3339 {
			return cell, nil
		} else if err == nil {
			return at.Format(time.RFC3339Nano), nil
		}
	}
	// The order is never inferred from one cell: 13/04 does not show that the file's 03/04 was written the same way.
	if parts := yearLast.FindStringSubmatch(cell); parts != nil {
		day, month := parts[1], parts[2]
		switch n.dates {
		case "":
			return "", errors.New("may have the day or the month first: pass --dates dmy or --dates mdy")
		case "mdy":
			day, month = month, day
		}
		cell = parts[3] + "-" + month + "-" + day + parts[4]
	}
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			at, err := time.Parse(day+clock, cell)
			switch {
			case err != nil:
				continue
			case n.zone != nil:
				at, err = time.ParseInLocation(day+clock, cell, n.zone)
				return at.UTC().Format(time.RFC3339Nano), err
			case clock != "":
				return "", errors.New("has no time zone: pass one, as in --zone UTC or --zone Europe/Oslo")
			}
			return at.Format(time.DateOnly), nil
		}
	}
	return "", errors.New("is not a date such as 2027-04-03 or 2027-04-03T09:30:00Z")
}
