package page

import (
	"cmp"
	"slices"

	"github.com/surewrite/surewrite/internal/peek"
)

const resourcesShown = 25

type postwindSection struct {
	Lines []peek.Resource
	Pager pager
}

// postwindOf sorts by name within each kind, which puts a list that was made twice beside its twin.
func postwindOf(f frame, resources []peek.Resource) postwindSection {
	slices.SortFunc(resources, func(a, b peek.Resource) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	start, end, pages := f.pageOf("postwind", len(resources), resourcesShown)
	return postwindSection{resources[start:end], pages}
}
