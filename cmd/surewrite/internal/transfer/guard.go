package transfer

import (
	"regexp"
	"slices"
	"strings"
)

// needsGuard reports whether text is exported behind an apostrophe: it would
// run as a formula, would be taken for an empty cell, or looks guarded already.
// The rule is a stored format: with a wider one, import would take an apostrophe off the text in older exports.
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
	if idNeedsGuard(id) {
		return "'" + id
	}
	return guard(id)
}

func unguardID(cell string) string {
	if idNeedsGuard(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return unguard(cell)
}

func idNeedsGuard(id string) bool { return isPadded(strings.TrimLeft(id, "'")) }

func isPadded(text string) bool { return text != strings.TrimSpace(text) }

// placeholders are what databases and spreadsheets write where they have no value.
var placeholders = []string{`\N`, "NULL", "[NULL]", "(null)", "<NA>"}

// sheetError matches the errors of Excel and LibreOffice, which are translated: #VALUE!, #WERT!, #¿NOMBRE?, #N/A, #Н/Д.
var sheetError = regexp.MustCompile(`^(#[¡¿]?\p{Lu}[\p{Lu}/0]+[!?]|#\p{Lu}/\p{Lu}|#NV|Err:5\d\d)$`)

func isPlaceholder(cell string) bool {
	if strings.HasPrefix(cell, "#") || strings.HasPrefix(cell, "Err:") {
		return sheetError.MatchString(cell)
	}
	return slices.Contains(placeholders, cell)
}

// looksLikeFloat reports whether an id is a whole number as pandas writes it once its column has an empty cell.
func looksLikeFloat(id string) bool {
	whole, cut := strings.CutSuffix(id, ".0")
	return cut && isDigits(whole)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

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
