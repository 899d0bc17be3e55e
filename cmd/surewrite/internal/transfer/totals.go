package transfer

import (
	"math"
	"regexp"
	"slices"
	"strconv"
)

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|totale?|totaal)\s*:?\s*$`)

// totals finds the row in which a spreadsheet adds up its columns.
type totals struct {
	sums   []float64 // by column, over the rows so far
	addsUp bool      // a number of this row equals the sum above it
}

func (t *totals) addNumber(column int, value string) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return
	}
	const cent = 0.005 // a sheet shows its sum rounded
	t.addsUp = t.addsUp || t.sums[column] != 0 && math.Abs(number-t.sums[column]) <= cent
	t.sums[column] += number
}

// endRow reports whether the row is labelled as a total and adds up those above it.
func (t *totals) endRow(cells []string) bool {
	isTotal := t.addsUp && slices.ContainsFunc(cells, totalLabel.MatchString)
	t.addsUp = false
	return isTotal
}
