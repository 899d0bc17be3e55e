package postwind

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

type (
	// NewList is what a list is made from: its Name.
	NewList = api.NewList
	// List is a mailing list: ID and Name. The shape is inferred.
	List = api.List
)

// Lists creates mailing lists and looks them up.
type Lists struct{ pipe *pipeline.Pipeline }

// Create adds a list to a project.
func (s Lists) Create(ctx context.Context, projectID string, list NewList, opts ...WriteOption) (List, error) {
	o := collect(opts)
	o.Refuse(checkName(list.Name))
	req := pipeline.Built(api.NewCreateListRequestWithBody(s.pipe.Server(), projectID, nil, "application/json", nil))
	req = req.WithJSON(list).Checking("project id", projectID)
	created, _, err := pipeline.Fetch(ctx, s.pipe, req, o, func(l *List) bool { return l.ID != "" })
	return created, err
}

// All yields a project's lists. The route is inferred: GET /api/v1/projects/{projectID}/lists.
//
// Postwind does not say how it pages. If the reply tells of more lists, the loop
// ends in an error, so that [Reconcile] does not take a list on a later page for missing.
func (s Lists) All(ctx context.Context, projectID string, opts ...CallOption) iter.Seq2[List, error] {
	return func(yield func(List, error) bool) {
		req := pipeline.Built(api.NewListListsRequest(s.pipe.Server(), projectID)).Checking("project id", projectID)
		page, result, err := pipeline.Fetch(ctx, s.pipe, req, collect(opts), (*listPage).whole)
		if err != nil {
			yield(List{}, err)
			return
		}
		for _, list := range page.Data {
			if !yield(list, nil) {
				return
			}
		}
		if page.partial() || strings.Contains(strings.Join(result.Header.Values("Link"), ","), "next") {
			yield(List{}, errors.New("postwind: the project has more lists than one reply holds: read your server's pages with Call"))
		}
	}
}

// listPage is a listing, and the places where it may tell of another page.
type listPage struct {
	Data []List `json:"data"`
	paging
	Meta       paging `json:"meta"`
	Pagination paging `json:"pagination"`
	Links      paging `json:"links"`
}

// paging holds the signs of another page. Guess: these are the usual ones.
type paging struct {
	HasMore    bool   `json:"has_more"`
	NextCursor string `json:"next_cursor"`
	Next       string `json:"next"`
	Total      int    `json:"total"`
}

func (p *listPage) whole() bool {
	return p.Data != nil && !slices.ContainsFunc(p.Data, func(l List) bool { return l.ID == "" })
}

func (p *listPage) partial() bool {
	return slices.ContainsFunc([]paging{p.paging, p.Meta, p.Pagination, p.Links}, func(signs paging) bool {
		return signs.HasMore || signs.NextCursor != "" || signs.Next != "" || signs.Total > len(p.Data)
	})
}
