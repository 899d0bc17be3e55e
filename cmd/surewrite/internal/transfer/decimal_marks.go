package transfer

import (
	"strings"
)

// decimalMarks judges a cell such as 1.200 by the rest of its file. The point is a decimal mark
// if no number of the file has a decimal comma, and either commas part the cells or
// another cell of the column can only have a decimal point.
type decimalMarks struct {
	commasPartCells bool
	sawComma        bool
	columns         []columnMarks
}

type columnMarks struct {
	sawPoint bool
	doubt    error // about the first cell that can be read both ways
}

// add takes a valid number. It calls fault to describe the cell if that is in doubt.
func (d *decimalMarks) add(column int, cell string, fault func(error) error) {
	cell = strings.TrimSpace(cell)
	marks := &d.columns[column]
	if !strings.ContainsAny(cell, ".,") {
		return
	}
	if len(cell) >= len("1.200") && thousandsOrPlaces.MatchString(cell) {
		if marks.doubt == nil {
			marks.doubt = fault(errDecimalMark)
		}
	} else if hasDecimalPoint(cell) {
		marks.sawPoint = true
	} else {
		d.sawComma = true
	}
}

// doubts returns a fault for each column that the whole file did not settle.
func (d *decimalMarks) doubts() (faults []error) {
	for _, marks := range d.columns {
		settled := !d.sawComma && (d.commasPartCells || marks.sawPoint)
		if marks.doubt != nil && !settled {
			faults = append(faults, marks.doubt)
		}
	}
	return faults
}

// hasDecimalPoint takes a valid number that has a point or a comma, and only one reading.
func hasDecimalPoint(cell string) bool {
	if !strings.Contains(cell, ",") {
		return strings.Count(cell, ".") == 1
	}
	_, err := notation{decimal: "."}.number(cell)
	return err == nil
}
