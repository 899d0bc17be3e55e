package postwind

import (
	"cmp"
	"context"
	"iter"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

// NewList describes a list to create.
type NewList struct {
	Name string `json:"name"`
}

// List is a mailing list: ID and Name. The shape is inferred.
type List = api.List

// Lists creates mailing lists and looks them up.
type Lists struct{ pipe *pipeline.Pipeline }

// Create adds a list to a project.
//
// If it may have run twice, it reads the project's lists. Another of the same
// name, or a failure to read them, gives the new list and a [*DuplicateError].
func (s Lists) Create(ctx context.Context, projectID string, list NewList, opts ...WriteOption) (List, error) {
	o := collect(opts)
	o.Refuse(checkName(list.Name))
	req := pipeline.Built(api.NewCreateListRequestWithBody(s.pipe.Server(), projectID, nil, "application/json", nil))
	req = req.WithJSON(api.NewList(list)).Checking("project id", projectID)
	created, result, err := pipeline.Fetch(ctx, s.pipe, req, o, func(l *List) bool { return l.ID != "" })
	if err != nil || !mayBeDuplicate(result) {
		return created, err
	}
	return created, checkForTwins(s.All(ctx, projectID), named{ID: created.ID, Name: cmp.Or(created.Name, list.Name)})
}

// All yields a project's lists. The route is inferred: GET /api/v1/projects/{projectID}/lists.
//
// Postwind does not say how it pages. If the reply tells of more lists, the loop
// ends in an error, so that [Reconcile] does not take a list on a later page for missing.
func (s Lists) All(ctx context.Context, projectID string, opts ...CallOption) iter.Seq2[List, error] {
	req := pipeline.Built(api.NewListListsRequest(s.pipe.Server(), projectID)).Checking("project id", projectID)
	return readListing(ctx, s.pipe, uncached(req), collect(opts))
}
