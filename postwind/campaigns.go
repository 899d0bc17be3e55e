package postwind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

// Campaign is a campaign: ID and Status. The shape is inferred, so both may be empty after a launch.
type Campaign = api.Campaign

// Campaigns launches campaigns and looks them up.
type Campaigns struct{ pipe *pipeline.Pipeline }

// Launch starts sending a campaign. The route is inferred:
// POST /api/v1/projects/{projectID}/campaigns/{id}/launch.
//
// After an attempt that may have run, and under [Resume], it looks at the
// campaign. One that is launched is a success. One that stays a draft for the
// settling time (see [LaunchSettleTime]) is launched again. If the look shows
// neither, the outcome is unknown. Under your own [IdempotencyKey] it also looks
// once before it first sends, and sends nothing if the campaign is launched or
// the server fails to answer. A key that a 504 has left stuck, in this call or
// an earlier one, is replaced by one derived from it.
//
// A key also counts as stuck if it is busy both before and after the settling time. Another delivery
// may just have taken it, so Launch watches for one more settling time, or for half of the context's
// remaining time if that is less.
//
// The first look misses an earlier delivery's launch that ended in a 500 and does not show yet. It also
// misses one if the server refuses the read, or gives a status other than draft, launched, sending and
// sent. To cover those, use [Reconcile]. [Client.Call] and [Client.Do] treat a POST to this route in
// the same way.
func (s Campaigns) Launch(ctx context.Context, projectID, id string, opts ...WriteOption) (Campaign, error) {
	req := pipeline.Built(api.NewLaunchCampaignRequest(s.pipe.Server(), projectID, id, nil))
	return act[Campaign](ctx, s.pipe, req.Checking("project id", projectID).Checking("campaign id", id), collect(opts))
}

// Get reads a campaign. The route is inferred: GET /api/v1/projects/{projectID}/campaigns/{id}.
func (s Campaigns) Get(ctx context.Context, projectID, id string, opts ...CallOption) (Campaign, error) {
	req := pipeline.Built(api.NewGetCampaignRequest(s.pipe.Server(), projectID, id))
	req = req.Checking("project id", projectID).Checking("campaign id", id)
	campaign, _, err := pipeline.Fetch(ctx, s.pipe, req, collect(opts), func(c *Campaign) bool { return c.ID != "" || c.Status != "" })
	return campaign, err
}

// launchRoute captures the campaign's own path.
var launchRoute = regexp.MustCompile(`^(.*/campaigns/[^/]+)/launch/?$`)

// LookAt guards a launch. It goes by the route, so that Call and Do are guarded too.
func (policy) LookAt(via *pipeline.Pipeline, launch *http.Request) pipeline.Look {
	if !strings.Contains(launch.URL.Path, "/launch") {
		return nil // spares every other write the regular expression
	}
	route := launchRoute.FindStringSubmatch(launch.URL.EscapedPath())
	if route == nil {
		return nil
	}
	address := launch.URL.Scheme + "://" + launch.URL.Host + route[1]
	header := launch.Header.Clone() // a gateway may need the caller's own headers
	header.Del("Content-Type")
	return func(ctx context.Context) (seen pipeline.Reply, launched bool, err error) {
		req := pipeline.Built(http.NewRequest(http.MethodGet, address, nil))
		if req.Err != nil {
			return seen, false, req.Err
		}
		req.HTTP.Header = header.Clone()
		req.HTTP.Header.Set("Cache-Control", "no-cache") // a cached draft would allow a second launch
		var campaign Campaign
		_, err = via.Send(ctx, pipeline.Call{Request: req, Accept: func(reply pipeline.Reply) error {
			seen = pipeline.Reply{Status: reply.Status, Header: reply.Header, Body: bytes.Clone(reply.Body)}
			return codec.Unmarshal(reply.Body, &campaign)
		}})
		if refusal, ok := errors.AsType[*Error](err); ok && !pipeline.IsTransient(refusal.Status) {
			return seen, false, fmt.Errorf("%w: %w", pipeline.ErrCannotTell, err)
		}
		if err != nil && seen.Status == 0 {
			return seen, false, err
		}
		launched, err = isLaunched(campaign.Status)
		return seen, launched, err
	}
}

// isLaunched fails on a status that may come before a launch as well as after one, such as "scheduled".
// Guess: the names of the statuses.
func isLaunched(status string) (bool, error) {
	switch status {
	case "draft":
		return false, nil
	case "launched", "sending", "sent":
		return true, nil
	}
	return false, fmt.Errorf("%w: the campaign's status is %.40q", pipeline.ErrCannotTell, status)
}
