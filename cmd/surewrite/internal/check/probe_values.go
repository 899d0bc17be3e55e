package check

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// wantListed returns nil if the query, held to the rows in among, gives just the rows in want, in order.
func (s *session) wantListed(ctx context.Context, q ablo.Query, among, want []string, otherwise string) error {
	q.Where = append(q.Where, ablo.In("id", among...))
	page, err := s.rows.List(ctx, q)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(page.Rows, want, func(row ablo.Row[ablo.Fields], id string) bool { return row.ID == id }) {
		return broken("%s", otherwise)
	}
	return nil
}

func where(clause ablo.Clause) ablo.Query { return ablo.Query{Where: []ablo.Clause{clause}} }

func (s *session) likeEscape(ctx context.Context) (string, error) {
	field, stem := s.shape.ofType("string"), newName()
	ids, err := s.createEach(ctx, field, stem+"%", stem+"x")
	if err != nil {
		return "", err
	}
	q := where(ablo.Like(field, ablo.EscapeLike(stem+"%")))
	return "an escaped % matched only itself", s.wantListed(ctx, q, ids, ids[:1], "an escaped % did not match just itself")
}

func (s *session) nullFilter(ctx context.Context) (string, error) {
	field, stem := s.shape.nullable(), newName()
	ids, err := s.createEach(ctx, field, s.shape.value(field, stem, 1), nil)
	if err != nil {
		return "", err
	}
	other := s.shape.value(field, stem, 2)
	if err := s.wantListed(ctx, where(ablo.Ne(field, other)), ids, ids[:1], "!= did not leave out just the null"); err != nil {
		return "", err
	}
	return "!= and NOT IN left out a null", s.wantListed(ctx, where(ablo.NotIn(field, other)), ids, ids[:1], "NOT IN did not leave out just the null")
}

func (s *session) nullOrder(ctx context.Context) (string, error) {
	field := s.shape.nullable()
	ids, err := s.createEach(ctx, field, s.shape.value(field, newName(), 1), nil)
	if err != nil {
		return "", err
	}
	return "a null came after a value", s.wantListed(ctx, ablo.Query{OrderBy: field}, ids, ids, "a null did not come after a value")
}

func (s *session) textOrder(ctx context.Context) (string, error) {
	field := s.shape.ofType("string")
	ids, err := s.createEach(ctx, field, "10", "9")
	if err != nil {
		return "", err
	}
	return "the text 10 came before 9", s.wantListed(ctx, ablo.Query{OrderBy: field}, ids, ids, "the text 10 did not come before 9")
}

// encoded returns the JSON of a value that came from the server or from this package, and so always encodes.
func encoded(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// roundTrip stores a value, and decodes what the server then returns into got.
func (s *session) roundTrip(ctx context.Context, field string, value, got any) error {
	ids, err := s.createEach(ctx, field, value)
	if err != nil {
		return err
	}
	row, err := s.rows.Get(ctx, ids[0])
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(encoded(row.Data[field])), got); err != nil {
		return broken("the value came back in another form")
	}
	return nil
}

func (s *session) date(ctx context.Context) (string, error) {
	sent := time.Date(2020, time.March, 4, 5, 6, 7, 123e6, time.FixedZone("", 2*60*60))
	var text string
	if err := s.roundTrip(ctx, s.shape.ofType("date"), sent, &text); err != nil {
		return "", err
	}
	got, err := time.Parse(time.RFC3339, text)
	if err != nil {
		got, err = time.Parse(time.DateTime, text) // a column with no zone, which the SDK reads as UTC
	}
	if err != nil {
		return "", broken("the time came back in another form")
	}
	if !got.Equal(sent) {
		return "", broken("the time came back off by %v", got.Sub(sent))
	}
	return "a time with a zone came back as the same instant", nil
}

func (s *session) jsonList(ctx context.Context) (string, error) {
	field := s.shape.ofType("json")
	if field == "" {
		return "", errNoSuchField
	}
	row, err := s.create(ctx, nil)
	if err != nil {
		return "", err
	}
	// The last is a string that a driver could take for encoded JSON.
	for _, sent := range []string{`[]`, `["a"]`, `"a"`, `"[1]"`} {
		op := s.operation(api.CommitActionUpdate, row.id, ablo.Fields{field: json.RawMessage(sent)})
		if _, err := s.commit(ctx, s.client, newName(), op); isRefusal(err) {
			return "", broken("the value %s was refused with %s", sent, describe(err))
		} else if err != nil {
			return "", err
		}
		read, err := s.rows.Get(ctx, row.id)
		if err != nil {
			return "", err
		}
		if encoded(read.Data[field]) != sent {
			return "", broken("the value %s came back as another", sent)
		}
	}
	return "lists and strings came back as they were sent", nil
}

func (s *session) largeFloat(ctx context.Context) (string, error) {
	if s.mode != modeBranch {
		return "", untestable("needs a scratch branch, since an unreadable number could break others' lists")
	}
	const sent = 1.2345678901234567e30
	var text json.Number // a numeric column comes back in quotes
	if err := s.roundTrip(ctx, s.shape.ofType("number"), sent, &text); err != nil {
		return "", err
	}
	if got, _ := text.Float64(); got != sent {
		return "", broken("%g came back as %g", sent, got)
	}
	return "a float above 2^53 came back exactly", nil
}
