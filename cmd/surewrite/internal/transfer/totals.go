package transfer

import (
	"math"
	"regexp"
	"slices"
	"strconv"
)

var totalLabel = regexp.MustCompile(`(?i)\b((sub)?total[es]?|totaal|sum|summe|gesamt)\b`)

// totals finds the row in which a spreadsheet adds up its columns.
type totals struct {
	columns []columnSum
	addsUp  bool // a number of this row equals the sum above it
	// isExact is set if a number of this row is the very sum of three or more above it, which is seldom chance.
	isExact bool
	// unlabelled is the fault of the latest row, if that is such a sum. It counts only for the last row.
	unlabelled error
}

type columnSum struct {
	sum   float64
	terms int // those that are not zero
}

func (t *totals) addNumber(column int, value string) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return
	}
	// A sheet adds exact values and shows each rounded, perhaps to cents.
	const halfCent = 0.005
	above := &t.columns[column]
	if above.terms >= 2 && math.Abs(number-above.sum) <= halfCent*float64(above.terms+1) {
		t.addsUp = true
	}
	const roundoff = 1e-12
	if above.terms >= 3 && math.Abs(number-above.sum) < roundoff*math.Abs(number) {
		t.isExact = true
	}
	if number != 0 {
		above.sum += number
		above.terms++
	}
}

// endRow returns the column of the label if a row is labelled as a total, adds up those
// above it, and has no id of its own. Otherwise it returns -1.
// It also reports whether a row with no id is an exact sum, whatever its label.
func (t *totals) endRow(id string, cells []string) (column int, isExact bool) {
	addsUp, isExact := t.addsUp, t.isExact && id == ""
	t.addsUp, t.isExact = false, false
	if !addsUp || id != "" && !totalLabel.MatchString(id) {
		return -1, isExact
	}
	return slices.IndexFunc(cells, totalLabel.MatchString), isExact
}
