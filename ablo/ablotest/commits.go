package ablotest

import "encoding/json"

func init() { routes["POST /api/v1/commits"] = (*Server).postCommit }

const maxOperations = 500

type commitRequest struct {
	Operations []operation `json:"operations"`
	Reads      []premise   `json:"reads"`
	Track      []premise   `json:"track"`
}

func (s *Server) postCommit(c *call) (any, *refusal) {
	var members map[string]json.RawMessage
	if refused := c.decode(&members); refused != nil {
		return nil, refused
	}
	for name := range members {
		if name != "operations" && name != "reads" && (name != "track" || !s.legacy()) {
			return nil, invalid("invalid_body", name, "A commit has no member %q.", name) // Guess: the code is not published.
		}
	}
	var body commitRequest
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	switch {
	case len(body.Operations) > maxOperations:
		return nil, invalid("commit_too_many_operations", "operations", "A commit takes at most %d operations.", maxOperations)
	case len(body.Operations) == 0 && (body.Operations != nil || len(body.Track) == 0):
		return nil, invalid("commit_operation_required", "operations", "The commit has no operations.")
	}
	return s.submit(c, "", &commit{operations: body.Operations, reads: body.Reads, track: body.Track})
}
