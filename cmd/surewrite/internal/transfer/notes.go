package transfer

import (
	"regexp"
	"strings"
)

var (
	noteStart    = regexp.MustCompile(`(?i)^([*†‡©¹²³#\x1a]|//|\[\d+\]|\(\d+( rows?.*)?\)|\d+ rows?\b|(foot)?notes? ?(:|$)|(sources?|quelle|nb) ?(:|$)|(generated|exported|printed|last updated)\b|copyright\b)`)
	summaryLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totaal|average|mean) ?:?$`)
	ruledLine    = regexp.MustCompile(`^[-=+: ]{3,}$`)
)

// notes finds the lines that people put in and below a table, and that are no rows: footnotes, section titles, totals and rules.
type notes struct {
	columns []string // the field of each column, or ""
	rows    int
	// gap is set by an empty row, until the next row.
	gap bool
	// phrasesAreData is set once a row that looked like a footnote has been followed by one that does not.
	phrasesAreData bool
	// footnote is the fault of the first of the rows at the end that look like footnotes.
	footnote error
}

func (n *notes) addGap() { n.gap = n.rows > 0 }

// verdict says how far a row looks like a note.
type verdict int

const (
	isRow verdict = iota
	mayBeNote
	mayBeNoteIfLast
)

// judge takes each row that is not empty, and also returns the column of its first cell with text.
func (n *notes) judge(row csvRecord, hasID bool) (v verdict, column int) {
	count, column := filled(row.cells)
	text := strings.TrimSpace(row.cells[column])
	field := ""
	if column < len(n.columns) {
		field = n.columns[column]
	}
	alone, afterGap, isFirst := count == 1, n.gap, n.rows == 0
	n.rows++
	n.gap = false

	switch {
	case afterGap && (alone || noteStart.MatchString(text)), alone && field == "":
		return mayBeNote, column
	case field == "id" && row.quotedByChoice:
	case field == "id" && idLooksLikeNote(text, alone):
		return mayBeNote, column
	case field == "id" && (strings.Contains(text, " ") || alone && len(n.columns) > 1):
		return n.judgePhrase(isFirst), column
	case hasID:
	case alone && noteStart.MatchString(text), ruledLine.MatchString(text), !isFirst && summaryLabel.MatchString(text):
		return mayBeNote, column
	// One word counts only in the first column, since a row that is added to an export often has no id and one other cell.
	case alone && len(n.columns) > 1 && (column == 0 || strings.Contains(text, " ")), noteStart.MatchString(text):
		return n.judgePhrase(isFirst), column
	}
	if n.footnote != nil {
		n.phrasesAreData, n.footnote = true, nil
	}
	return isRow, column
}

// judgePhrase is for a row that is a footnote only if the table above it has no row of its kind.
func (n *notes) judgePhrase(isFirst bool) verdict {
	if n.phrasesAreData = n.phrasesAreData || isFirst; n.phrasesAreData {
		return isRow
	}
	return mayBeNoteIfLast
}

// idLooksLikeNote reports whether the text in the id column is a label, or a remark in an otherwise empty row.
func idLooksLikeNote(id string, alone bool) bool {
	return summaryLabel.MatchString(id) || ruledLine.MatchString(id) || alone && (strings.Contains(id, " ") || noteStart.MatchString(id))
}
