package page

import (
	"strings"

	"github.com/surewrite/surewrite/internal/peek"
)

const changesShown = 10

type logSection struct {
	Lines []logLine
	Pager pager
}

type logLine struct {
	peek.Change
	Fields string // the names of those that changed
}

func logOf(f frame, log peek.Log) logSection {
	start, end, pages := f.pageBack("log", log.Len(), changesShown)
	section := logSection{Pager: pages}
	for i := end - 1; i >= start; i-- {
		change := log.At(i)
		var names []string
		for name := range changedFields(change.Row) {
			names = append(names, name)
		}
		section.Lines = append(section.Lines, logLine{change, strings.Join(names, ", ")})
	}
	return section
}
