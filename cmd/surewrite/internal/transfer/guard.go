package transfer

import (
	"regexp"
	"slices"
	"strings"
)

// needsGuard reports whether text is exported behind an apostrophe: it would
// run as a formula, would be taken for an empty or damaged cell, or looks guarded already.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text == "" || strings.IndexByte("=+-@\t\r", text[0]) >= 0 || isPlaceholder(text) || looksRounded(text)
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

// placeholders are what databases and spreadsheets write where they have no value.
var placeholders = []string{`\N`, "NULL", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"}

func isPlaceholder(cell string) bool { return slices.Contains(placeholders, cell) }

var roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)

// looksRounded reports whether a cell is a long run of digits as a spreadsheet shortens it.
func looksRounded(cell string) bool {
	return strings.Contains(cell, "E+") && roundedNumber.MatchString(cell)
}

var textFormula = regexp.MustCompile(`^="((?:[^"]|"")*)"$`)

// unwrapFormula reads ="007", with which a file keeps a spreadsheet from taking text for a number.
func unwrapFormula(cell string) string {
	if !strings.HasPrefix(cell, `="`) || !textFormula.MatchString(cell) {
		return cell
	}
	return strings.ReplaceAll(cell[2:len(cell)-1], `""`, `"`)
}
