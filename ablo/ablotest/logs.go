package ablotest

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

const deliveryWindow = time.Hour // Guess: it is published only as "recent".

var (
	logCursor = regexp.MustCompile(`^(\d{1,16})(?:\.\d{1,16})?$`)
	logOps    = []string{"create", "update", "delete", "archive", "revive", "visible", "group_added", "group_removed"}
	// logNames spells each action as an event and its delta do.
	logNames = map[action]struct{ op, actionType string }{
		actionCreate: {"create", "I"}, actionUpdate: {"update", "U"}, actionDelete: {"delete", "D"},
		actionArchive: {"archive", "A"}, actionUnarchive: {"revive", "V"},
	}
)

type logEvent struct {
	Object   string `json:"object"`
	ID       int64  `json:"id"`
	At       string `json:"at"`
	Model    string `json:"model"`
	Op       string `json:"op"`
	RecordID string `json:"recordId"`
	Actor    string `json:"actor"`
	Delta    delta  `json:"delta"`
}

type delta struct {
	ID           int64          `json:"id"`
	ActionType   string         `json:"actionType"`
	ModelName    string         `json:"modelName"`
	ModelID      string         `json:"modelId"`
	Data         json.Marshaler `json:"data"`
	PreviousData *row           `json:"previousData"` // Guess: the whole row.
	CreatedAt    string         `json:"createdAt"`
	Actor        *actor         `json:"actor"`
	Operation    *editReference `json:"operation,omitempty"`
}

func (s *Server) showChange(c change) logEvent {
	r, names, at := c.row, logNames[c.action], s.clock.iso(c.made)
	event := logEvent{
		Object: "log_event", ID: r.stamp, At: at, Model: c.table.name, Op: names.op, RecordID: r.id, Actor: r.writer.String(),
		Delta: delta{
			ID: r.stamp, ActionType: names.actionType, ModelName: c.table.name, ModelID: r.id,
			Data: r, PreviousData: r.previous, CreatedAt: at, Actor: r.writer, Operation: r.lastEdit(),
		},
	}
	if s.config.partialEntries && c.action == actionUpdate {
		event.Delta.Data, event.Delta.PreviousData = writtenFields{r}, nil
	}
	return event
}

// writtenFields is a version of a row that is served as its id and the fields that its change wrote.
type writtenFields struct{ row *row }

func (w writtenFields) MarshalJSON() ([]byte, error) {
	whole, err := w.row.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var served fields
	if err := json.Unmarshal(whole, &served); err != nil {
		return nil, err
	}
	written := w.row.changedSince(w.row.stamp - 1)
	maps.DeleteFunc(served, func(name string, _ json.RawMessage) bool { return name != "id" && !slices.Contains(written, name) })
	return json.Marshal(served)
}

// countBefore returns how many changes were made before an instant of the server's clock.
func (s *Server) countBefore(instant time.Time) int {
	return sort.Search(len(s.log.changes), func(i int) bool {
		return !s.clock.reads(s.log.changes[i].made).Truncate(time.Millisecond).Before(instant)
	})
}

// logStart returns the index in the log of the first change that the after and since parameters allow.
func (s *Server) logStart(query url.Values) (int, *refusal) {
	start := 0
	if query.Has("after") {
		parts := logCursor.FindStringSubmatch(query.Get("after"))
		if parts == nil {
			return 0, invalid("invalid_request", "after", "after is not a cursor of the log.")
		}
		position, _ := strconv.ParseInt(parts[1], 10, 64) // 16 digits fit
		if s.log.dropped(position) {                      // Guess: what Ablo answers here is not published.
			return 0, invalid("invalid_request", "after", "The log no longer goes back to position %d. List the rows again, and start after the list's stamp.", position)
		}
		start = s.log.countUntil(position)
	}
	if query.Has("since") {
		since, err := time.Parse(time.RFC3339, query.Get("since"))
		if err != nil {
			return 0, invalid("invalid_request", "since", "since is not an ISO 8601 time.")
		}
		start = max(start, s.countBefore(since))
	}
	return start, nil
}

// Guess: the log leaves out the models that the key may not read, and is not metered.
func (s *Server) listLog(c *call) (any, *refusal) {
	query := c.URL.Query()
	limit, refused := pageSize(query, s.config.maxLogPage)
	if refused != nil {
		return nil, refused
	}
	start, refused := s.logStart(query)
	if refused != nil {
		return nil, refused
	}
	model, op, forward := query.Get("model"), query.Get("op"), query.Has("after")
	if op != "" && !slices.Contains(logOps, op) {
		return nil, invalid("invalid_request", "op", "There is no op %q.", op)
	}
	only := s.tables[strings.ToLower(model)] // Guess: an unknown model has no events.
	var places []int
	for key, all := range s.log.byTopic() {
		if (model != "" && key.table != only) || (op != "" && logNames[key.action].op != op) || c.caller.authorize(key.table, "read") != nil {
			continue
		}
		open := all[sort.SearchInts(all, start):]
		if key.table.model.Subject != nil {
			open = slices.DeleteFunc(slices.Clone(open), func(i int) bool { return !c.caller.sees(key.table, s.log.changes[i].row) })
		}
		places = append(places, pageEnd(open, limit+1, forward)...)
	}
	slices.Sort(places)
	events := []logEvent{}
	page := object{"object": "list", "has_more": forward && len(places) > limit, "next_cursor": nil}
	for _, place := range pageEnd(places, limit, forward) {
		events = append(events, s.showChange(s.log.changes[place]))
	}
	page["data"] = events
	if len(events) > 0 {
		page["next_cursor"] = strconv.FormatInt(events[len(events)-1].ID, 10) + ".0"
	} else if start == 0 && s.log.start > 0 {
		// A reader left at 0 could not be told, after the next restart, that it had missed changes.
		page["next_cursor"] = strconv.FormatInt(s.log.start, 10) + ".0"
	}
	return page, nil
}

// pageEnd returns up to n of the log indexes in places: the first ones going forward, and otherwise the last.
func pageEnd(places []int, n int, forward bool) []int {
	if forward {
		return places[:min(n, len(places))]
	}
	return places[max(0, len(places)-n):]
}

// Every simulated row has a sync group, so none is unroutable.
func (s *Server) logDelivery(*call) (any, *refusal) {
	recorded := max(0, s.log.shown-s.countBefore(s.clock.reads(time.Now()).Add(-deliveryWindow)))
	return object{"object": "log_delivery", "window_seconds": deliveryWindow.Seconds(), "recorded": recorded, "unroutable": 0, "sample": nil}, nil
}
