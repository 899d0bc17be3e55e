package postwind

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// named is what is read of each resource in a listing: an id and a name, which is all that a List has.
type named = List

// readListing yields the resources in the reply to req, and then an error if it tells of another page.
func readListing(ctx context.Context, pipe *pipeline.Pipeline, req pipeline.Request, o *pipeline.Options) iter.Seq2[named, error] {
	return func(yield func(named, error) bool) {
		page, result, err := pipeline.Fetch(ctx, pipe, req, o, (*listPage).whole)
		if err != nil {
			yield(named{}, err)
			return
		}
		for _, resource := range page.Data {
			if !yield(resource, nil) {
				return
			}
		}
		if page.partial() || strings.Contains(strings.Join(result.Header.Values("Link"), ","), "next") {
			yield(named{}, errors.New("postwind: the project has more than one reply holds: read your server's pages with Call"))
		}
	}
}

// listPage is a listing, and the places where it may tell of another page.
type listPage struct {
	Data []named `json:"data"`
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
	return p.Data != nil && !slices.ContainsFunc(p.Data, func(l named) bool { return l.ID == "" })
}

func (p *listPage) partial() bool {
	return slices.ContainsFunc([]paging{p.paging, p.Meta, p.Pagination, p.Links}, func(signs paging) bool {
		return signs.HasMore || signs.NextCursor != "" || signs.Next != "" || signs.Total > len(p.Data)
	})
}

// uncached keeps a cache from answering req with a listing that lacks the latest write.
func uncached(req pipeline.Request) pipeline.Request {
	if req.Err == nil {
		req.HTTP.Header.Set("Cache-Control", "no-cache")
	}
	return req
}
