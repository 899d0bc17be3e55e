package ablotest

import (
	"bytes"
	"encoding/json"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

const maxOperations = 500

func (s *Server) postCommit(c *call) (any, *refusal) {
	work := &commit{}
	members := map[string]any{"operations": &work.operations, "reads": &work.reads}
	if s.legacy() {
		members["track"] = &work.track
	}
	if refused := c.decodeMembers(members); refused != nil {
		return nil, refused
	}
	switch {
	case len(work.operations) > maxOperations:
		return nil, invalid("commit_too_many_operations", "operations", "A commit takes at most %d operations.", maxOperations)
	case len(work.operations) == 0 && (work.operations != nil || len(work.track) == 0):
		return nil, invalid("commit_operation_required", "operations", "The commit has no operations.")
	}
	return s.submit(c, "", work)
}

// decodeMembers reads each member of the body into its place, and refuses other
// members. Unknown keys further in are dropped. Guess: the code is not published.
func (c *call) decodeMembers(places map[string]any) *refusal {
	decoder := json.NewDecoder(bytes.NewReader(c.body))
	opening, _ := decoder.Token()
	if opening != json.Delim('{') {
		return c.decode(&struct{}{}) // no body and null are empty objects
	}
	for decoder.More() {
		token, err := decoder.Token()
		if name, _ := token.(string); err == nil {
			if places[name] == nil {
				return invalid("invalid_body", name, "The body takes no member %q.", name)
			}
			err = decoder.Decode(places[name])
		}
		if err != nil {
			return refuseBody(err)
		}
	}
	if strings.Trim(string(c.body[decoder.InputOffset():]), " \t\r\n") != "}" {
		return c.decode(&struct{}{}) // decode again, only to get the refusal that names what is wrong
	}
	return nil
}

// Guess: every participant's records are listed, newest first.
func (s *Server) listCommits(c *call) (any, *refusal) {
	query, l := c.URL.Query(), s.ledger()
	limit, refused := pageSize(query, maxPageSize)
	if refused != nil {
		return nil, refused
	}
	status, actorID := query.Get("status"), query.Get("actorId")
	if !slices.Contains([]string{"", "queued", "confirmed", "rejected"}, status) {
		return nil, invalid("invalid_request", "status", "There is no status %q.", status)
	}
	older := l.byAge
	if cursor := query.Get("cursor"); cursor != "" {
		serial, err := strconv.ParseInt(strings.TrimPrefix(cursor, "before_"), 10, 64)
		if err != nil {
			return nil, invalid("invalid_request", "cursor", "The cursor is not from a list of commits.")
		}
		older = older[:sort.Search(len(older), func(i int) bool { return older[i].serial >= serial })]
	}
	shown := []commitRecord{}
	for _, r := range slices.Backward(older) {
		if status == "queued" && time.Since(r.createdAt) > s.longestLag() {
			break // No older commit is queued, and records may go back a long way.
		}
		if l.records[r.key] != r || (actorID != "" && actorID != r.key.actor.ID) || (status != "" && status != r.status()) {
			continue
		}
		if len(shown) == limit {
			return object{"data": shown, "nextCursor": "before_" + strconv.FormatInt(r.serial+1, 10)}, nil
		}
		shown = append(shown, s.showRecord(r))
	}
	return object{"data": shown, "nextCursor": nil}, nil
}
