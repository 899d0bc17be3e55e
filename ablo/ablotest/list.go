package ablotest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/filter"
)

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
	clauses    []filter.Clause
	orderBy    string
	descending bool
	limit      int
	after      *row            // has only the id and the orderBy field
	open       func(*row) bool // whether the caller may see a row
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
	for _, tested := range l.clauses {
		if t.allows(tested.Field) {
			continue
		}
		if s.legacy() {
			return page, nil
		}
		return nil, undeclared(t, "where", tested.Field)
	}
	l.open = func(r *row) bool { return c.caller.sees(t, r) }
	page.Data = l.scan(t)
	page.HasMore = len(page.Data) > l.limit
	if page.HasMore {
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
func pageSize(query url.Values, largest int) (int, *refusal) {
	if !query.Has("limit") {
		return min(defaultPageSize, largest), nil
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 {
		return 0, invalid("invalid_request", "limit", "limit is not a positive integer.")
	}
	return min(limit, largest), nil
}

func parseListing(t *table, query url.Values) (l listing, refused *refusal) {
	l.orderBy = cmp.Or(query.Get("order_by"), "id")           // Guess: the default order is not published.
	if !t.allows(l.orderBy) || !utf8.ValidString(l.orderBy) { // a cursor must be able to hold it
		return l, undeclared(t, "order_by", l.orderBy)
	}
	order := cmp.Or(query.Get("order"), "asc")
	l.descending = order == "desc"
	if !l.descending && order != "asc" {
		return l, invalid("invalid_request", "order", "order is neither asc nor desc.")
	}
	l.limit, refused = pageSize(query, maxPageSize)
	if refused != nil {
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

var listParameters = []string{"limit", "order", "order_by", "cursor", "starting_after", "where"}

// parseFilter reads the where parameter and the older field=value shorthand.
func parseFilter(t *table, query url.Values) ([]filter.Clause, *refusal) {
	var sent [][]json.RawMessage
	if query.Has("where") && json.Unmarshal([]byte(query.Get("where")), &sent) != nil {
		return nil, invalid("invalid_request", "where", "where is not a JSON array of clauses.")
	}
	var clauses []filter.Clause
	for _, parts := range sent {
		parsed, problem := filter.Parse(parts)
		if problem != nil {
			return nil, invalid(problem.Code, "where", "%s", problem.Message)
		}
		if refused := t.checkClause(parsed); refused != nil {
			return nil, refused
		}
		clauses = append(clauses, parsed)
	}
	for name := range query {
		named := slices.ContainsFunc(clauses, func(c filter.Clause) bool { return c.Field == name })
		if !named && name == "id" {
			clauses = append(clauses, filter.TextEquals(name, query.Get(name)))
		} else if !named && t.columns[name] != nil && !slices.Contains(listParameters, name) {
			clauses = append(clauses, filter.Shorthand(name, query.Get(name)))
		}
	}
	return clauses, nil
}
