package page

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/internal/peek"
)

const claimsShown = 25

type claimsSection struct {
	Held, Waiting int
	Lines         []peek.Claim
	Pager         pager
}

func claimsOf(f frame, claims []peek.Claim) claimsSection {
	// The sort is stable, so that each row's line keeps its order.
	slices.SortStableFunc(claims, func(a, b peek.Claim) int {
		return cmp.Or(cmp.Compare(a.Row.Model, b.Row.Model), cmp.Compare(a.Row.ID, b.Row.ID))
	})
	start, end, pages := f.pageOf("claims", len(claims), claimsShown)
	section := claimsSection{Lines: claims[start:end], Pager: pages}
	for _, claim := range claims {
		if claim.Place == 0 {
			section.Held++
		} else {
			section.Waiting++
		}
	}
	return section
}

// poolMark starts the description of a worker pool's claims. Its random part tells pools apart, and tells a reader nothing.
var poolMark = regexp.MustCompile(`^surewrite worker [A-Z2-7]{26,}: `)

// purpose says what a claim is for.
func purpose(description string) string {
	return poolMark.ReplaceAllString(description, "worker pool: ")
}
