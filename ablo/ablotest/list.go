package ablotest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
)

func init() { routes["GET /api/v1/models/{model}"] = metered((*Server).listRows) }

const (
	defaultPageSize = 20
	maxPageSize     = 100 // Guess: the cap is not published.
)

type modelPage struct {
	Object     string     `json:"object"`
	Model      string     `json:"model"`
	Data       []*row     `json:"data"`
	HasMore    bool       `json:"has_more"`
	NextCursor *string    `json:"next_cursor"`
	Stamp      int64      `json:"stamp"`
	Evidence   []evidence `json:"evidence"`
}

type evidence struct {
	ID    string `json:"id"`
	Stamp int64  `json:"stamp"`
}

// listing is a parsed list request.
type listing struct {
	clauses    []clause
	orderBy    string
	descending bool
	limit      int
	after      *row // has only the id and the orderBy field
}

// cursor names the last row of a page by its sort key, so it outlives the row.
type cursor struct {
	OrderBy    string          `json:"o"`
	Descending bool            `json:"d"`
	Key        json.RawMessage `json:"k"`
	ID         string          `json:"i"`
}

// Guess: archived rows are listed like any other.
func (s *Server) listRows(c *call) (any, *refusal) {
	t, refused := s.readableTable(c)
	if refused != nil {
		return nil, refused
	}
	l, refused := parseListing(t, c.URL.Query())
	if refused != nil {
		return nil, refused
	}
	page := modelPage{Object: "list", Model: t.name, Data: []*row{}, Stamp: s.log.published, Evidence: []evidence{}}
	for _, filter := range l.clauses {
		if t.allows(filter.field) {
			continue
		}
		if s.legacy() {
			return page, nil
		}
		return nil, undeclared(t, "where", filter.field)
	}
	page.Data = l.scan(t)
	if page.HasMore = len(page.Data) > l.limit; page.HasMore {
		page.Data = page.Data[:l.limit]
		last := page.Data[l.limit-1]
		encoded, _ := json.Marshal(cursor{l.orderBy, l.descending, json.RawMessage(last.raw(l.orderBy)), last.id}) // stored JSON is valid
		page.NextCursor = new(base64.RawURLEncoding.EncodeToString(encoded))
	}
	for _, r := range page.Data {
		if refused := r.checkReadable(); refused != nil {
			return nil, refused
		}
		page.Evidence = append(page.Evidence, evidence{r.id, r.stamp})
	}
	return page, nil
}

// Guess: the code for an undeclared field is not published.
func undeclared(t *table, param, field string) *refusal {
	return invalid("query_invalid_identifier", param, "Model %q has no field %q.", t.name, field)
}

// pageSize reads the limit parameter, and clamps it.
func pageSize(query url.Values) (int, *refusal) {
	if !query.Has("limit") {
		return defaultPageSize, nil
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 {
		return 0, invalid("invalid_request", "limit", "limit is not a positive integer.")
	}
	return min(limit, maxPageSize), nil
}

func parseListing(t *table, query url.Values) (l listing, refused *refusal) {
	l.orderBy = cmp.Or(query.Get("order_by"), "id") // Guess: the default order is not published.
	if !t.allows(l.orderBy) {
		return l, undeclared(t, "order_by", l.orderBy)
	}
	order := cmp.Or(query.Get("order"), "asc")
	if l.descending = order == "desc"; !l.descending && order != "asc" {
		return l, invalid("invalid_request", "order", "order is neither asc nor desc.")
	}
	if l.limit, refused = pageSize(query); refused != nil {
		return l, refused
	}
	if sent := cmp.Or(query.Get("cursor"), query.Get("starting_after")); sent != "" {
		var at cursor
		decoded, err := base64.RawURLEncoding.DecodeString(sent)
		if err != nil || json.Unmarshal(decoded, &at) != nil || at.Key == nil || at.OrderBy != l.orderBy || at.Descending != l.descending {
			// Guess: the code for a bad cursor is not published.
			return l, invalid("invalid_request", "cursor", "The cursor is not from a list in this order.")
		}
		l.after = &row{id: at.ID, cells: []cell{{column: &column{name: l.orderBy}, raw: string(at.Key)}}}
	}
	l.clauses, refused = parseFilter(t, query)
	return l, refused
}

// indexField chooses the index to walk. Rows with one value of a field lie
// together in its index in id order, so an equality serves a list by id.
func (l listing) indexField() (field string, pinned *value) {
	if l.orderBy != "id" {
		return l.orderBy, nil
	}
	for _, c := range l.clauses {
		if c.operator == "=" || c.operator == "IS" {
			return c.field, &c.operand
		}
	}
	return "id", nil
}

// bounds returns the first and last places in a field's index that the clauses allow.
func (l listing) bounds(field string) (low, high entry) {
	// 0xff is in no UTF-8 text, so lastID sorts after every id that JSON can carry.
	firstID, lastID := &row{}, &row{id: "\xff"}
	low, high = entry{value{}, firstID}, entry{value{kind: kindNull}, lastID}
	for _, c := range l.clauses {
		if c.field != field {
			continue
		}
		if from := (entry{c.operand, firstID}); slices.Contains([]string{"=", "IS", ">", ">="}, c.operator) && low.less(from) {
			low = from
		}
		if to := (entry{c.operand, lastID}); slices.Contains([]string{"=", "IS", "<", "<="}, c.operator) && to.less(high) {
			high = to
		}
	}
	return low, high
}

// candidates returns the index to walk: that of a field, or one of just the rows that a clause names by id.
func (l listing) candidates(t *table, field string) *index {
	for _, c := range l.clauses {
		if c.field != "id" || (c.operator != "=" && c.operator != "IN") {
			continue
		}
		ids := c.set
		if c.operator == "=" {
			ids = map[value]bool{c.operand: true}
		}
		named := map[string]*row{}
		for id := range ids {
			named[id.text] = t.visible[id.text]
		}
		return newIndex(named, field)
	}
	return t.index(field)
}

// scan returns the page's rows, and one more if there is one.
func (l listing) scan(t *table) []*row {
	field, pinned := l.indexField()
	low, high := l.bounds(field)
	var resume entry
	if l.after != nil {
		resume = entry{l.after.value(field), l.after}
		if pinned != nil {
			resume.key = *pinned
		}
		if l.descending && resume.less(high) {
			high = resume
		} else if !l.descending && low.less(resume) {
			low = resume
		}
	}
	rows := make([]*row, 0, l.limit+1)
	visit := func(e entry) bool {
		if e.less(low) || high.less(e) {
			return false
		}
		served := l.after != nil && e.row.id == l.after.id && e.key == resume.key
		if !served && !slices.ContainsFunc(l.clauses, func(c clause) bool { return !c.matches(e.row.value(c.field)) }) {
			rows = append(rows, e.row)
		}
		return len(rows) <= l.limit
	}
	if l.descending {
		l.candidates(t, field).DescendLessOrEqual(high, visit)
	} else {
		l.candidates(t, field).AscendGreaterOrEqual(low, visit)
	}
	return rows
}
